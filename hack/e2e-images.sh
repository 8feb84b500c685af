# shellcheck shell=bash
# Images that hack/e2e.sh needs and does not build from this tree. It sources this file.

# RELEASED is the commit that the suite upgrades from.
RELEASED=8f7d37d

# build_released FOLDER is an installer: that commit's two images and its manifest.
build_released() (
  export OPERATOR_IMAGE=breakwater-operator:released AGENT_IMAGE=breakwater-agent:released DIST=$1
  mkdir -p "$1/source" &&
    git archive "$RELEASED" | tar -x -C "$1/source" &&
    "$1/source/hack/images.sh" &&
    "$1/source/hack/install-yaml.sh" >"$1/install.yaml" &&
    rm -rf "$1/source"
)

# postgres_image FOLDER prints an image with Debian's PostgreSQL, psql and a shell.
postgres_image() {
  local image=$1 root='' home program
  compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || root=$(cached debian-postgresql from_debian postgresql)
  home=$(printf '%s\n' "$root"/usr/lib/postgresql/*/bin/initdb | tail -n 1)
  home=${home%/bin/initdb}
  mkdir -p "$image"/{bin,etc,lib,usr/share/postgresql} "$image${home#"$root"}"/{bin,lib}
  cp -RL "$root/usr/share/postgresql/${home##*/}" "$image/usr/share/postgresql/"
  cp "$home"/lib/{plpgsql,dict_snowball}.so "$image${home#"$root"}/lib/"
  cp "$home"/bin/{initdb,postgres} "$image${home#"$root"}/bin/"
  cp /bin/sh "$home/bin/psql" "$image/bin/"
  for program in /bin/sh "$home"/bin/{initdb,postgres,psql}; do
    LD_LIBRARY_PATH=$root/usr/lib/$(uname -m)-linux-gnu ldd "$program"
  done | grep -o '/[^ ]*' | sort -u | while read -r library; do
    install -D "$library" "$image${library#"$root"}"
  done
  # initdb wants a name for the UID that the suite gives restricted pods.
  echo 'postgres:x:1000770000:0::/:/bin/sh' >"$image/etc/passwd"
  printf '#!/bin/sh\nexport PATH=%s\n%s\n' "${home#"$root"}/bin" \
    'initdb --no-sync --auth=trust /data/pg && echo "host all all all trust" >>/data/pg/pg_hba.conf && exec postgres -D /data/pg -h "*" -k /data' >"$image/bin/serve"
  chmod +x "$image/bin/serve"
  go run ./hack/image -tag breakwater-test-postgres:dev -root "$image" /bin/serve
}
