#!/usr/bin/env bash
# Runs third-party suites, real clients and real databases through the agent.
# Arguments go to `go test`:
#   hack/interop.sh -v -run Soak -soak 10m
# It uses the programs on PATH, and fetches missing ones from conda-forge or Debian.
set -euo pipefail
# shellcheck source=hack/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"
cd "$(dirname "${BASH_SOURCE[0]}")/../test/interop"

# Debian keeps PostgreSQL's server off PATH.
for dir in /usr/lib/postgresql/*/bin; do PATH=$PATH:$dir; done

# Under root, PostgreSQL runs as nobody, who cannot enter root's home.
((EUID != 0)) || TOOLS_DIR=${BREAKWATER_TOOLS_DIR:-/var/cache/breakwater}

for need in curl:curl python3:python openssl:openssl node:nodejs java:openjdk initdb:postgresql psql:postgresql pgbench:postgresql redis-server:redis-server; do
  program=${need%:*} package=${need#*:}
  have "$program" && continue
  have micromamba || die "$program is missing: install $package, or micromamba to have it fetched"
  dir=$(cached "$package" from_conda_forge "$package")
  PATH=$PATH:$dir/bin
done

need_debian mariadbd mariadb-server

if ! python3 -c 'import urllib3' 2>/dev/null; then
  dir=$(cached debian-python3-urllib3 from_debian python3-urllib3)
  export PYTHONPATH=$dir/usr/lib/python3/dist-packages
fi

# Real clients, with the variables that Proxy mode gives them.
if (($# == 0)); then
  if ! python3 -c 'import grpc' 2>/dev/null; then
    have micromamba || die "Python's grpcio is missing: install it, or micromamba to have it fetched"
    dir=$(cached grpcio from_conda_forge grpcio)
    export GRPCIO_PYTHON=$dir/bin/python3
  fi
  if (($(node -p 'parseInt(process.versions.node)') < 24)); then
    have micromamba || die "Node 24 or later is missing: install it, or micromamba to have it fetched"
    dir=$(cached nodejs-24 from_conda_forge nodejs=24)
    export NODE_24=$dir/bin/node
  fi
  CGO_ENABLED=0 go -C ../.. test -count=1 -tags interop -run 'JVM|CCore|Fetch' ./internal/injector
fi

# The tests of clusters need capture, and so root.
packages=(.)
if ((EUID != 0)); then
  echo "not root, so Redis Cluster and Kafka are left out" >&2
elif [[ ! $* =~ -(soak|seed|episodes|first-episode) ]]; then # flags that they lack
  packages+=(./clusters)
fi

# The tests mostly wait, so more run at once than there may be cores. The agent
# is in another module, where `go test` would not notice a change: hence -count.
CGO_ENABLED=0 exec go test -count=1 -parallel=6 -timeout=30m -tags e2e "${packages[@]}" "$@"
