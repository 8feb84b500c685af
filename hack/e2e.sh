#!/usr/bin/env bash
# Runs the real-pod suite in a new local cluster, or in the kind cluster that
# KIND_CLUSTER names. It never uses the current kubeconfig context.
# Arguments go to Ginkgo, as in: hack/e2e.sh --focus 'Proxy mode'
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=hack/tools.sh
source hack/tools.sh
# shellcheck source=hack/e2e-images.sh
source hack/e2e-images.sh

unset OPERATOR_IMAGE AGENT_IMAGE
export CGO_ENABLED=0 BREAKWATER_E2E_HELM=$PWD/hack/helm.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$work/bin:$PATH

# The suite runs in $work, away from the checkout, with only what a user would be given.
build() {
  local released program
  DIST=$work hack/images.sh >/dev/null
  hack/install-yaml.sh >"$work/install.yaml"
  hack/helm.sh package charts/breakwater --destination "$work" >/dev/null
  cp -R config docs "$work"
  go build -ldflags='-s -w' -o "$work/bin/" ./cmd/kubectl-breakwater
  GOOS=linux go build -ldflags='-s -w' -o "$work/app/app" ./test/e2e/app
  go run ./hack/image -tag breakwater-test-app:dev -root "$work/app" /app >"$work/app.tar"
  mkdir "$work/broker"
  cp "$(hack/nats-server.sh)" "$work/broker/nats-server"
  go run ./hack/image -tag breakwater-test-broker:dev -root "$work/broker" /nats-server >"$work/broker.tar"
  ! have apt-get || postgres_image "$work/postgres" >"$work/postgres.tar"
  if git cat-file -e "$RELEASED" 2>/dev/null; then
    released=$(cached "released-$RELEASED" build_released)
    cp "$released/install.yaml" "$work/released.yaml"
    for program in operator agent; do cp "$released/breakwater-$program.tar" "$work/released-$program.tar"; done
  else
    echo "SKIPPING the upgrade from commit $RELEASED, which this clone lacks: run git fetch --unshallow" >&2
  fi
  go build -o "$work/ginkgo" github.com/onsi/ginkgo/v2/ginkgo
  go test -tags e2e -c -o "$work/e2e.test" ./test/e2e
}

# The specs mostly wait, so more of them run at once than there are cores.
suite=("$work/ginkgo" --procs=6 --timeout=20m "$@" "$work/e2e.test")
filtered=$#

in_kind() {
  have kind || die "KIND_CLUSTER is set, but kind is not on PATH"
  kind get kubeconfig --name "$KIND_CLUSTER" >"$work/kubeconfig"
  build
  for archive in "$work"/*.tar; do kind load image-archive --name "$KIND_CLUSTER" "$archive"; done
  BREAKWATER_E2E_KUBECONFIG=$work/kubeconfig "${suite[@]}"
}

in_local_cluster() {
  hack/local-cluster.sh check
  build
  hack/local-cluster.sh up
  trap 'hack/local-cluster.sh down; rm -rf "$work"' EXIT
  hack/local-cluster.sh load "$work"/*.tar
  hack/local-cluster.sh exec kubectl config view --raw >"$work/kubeconfig"
  # Capture's tests on the real kernel use the node's nft, in namespaces of their own.
  ((filtered)) || hack/local-cluster.sh exec go test -tags e2e -count=1 ./internal/agent/capture
  ((filtered)) || go test -tags e2e -count=1 ./test/network
  BREAKWATER_E2E_KUBECONFIG=$work/kubeconfig hack/local-cluster.sh exec "${suite[@]}"
}

if [[ -n ${KIND_CLUSTER:-} ]]; then in_kind; else in_local_cluster; fi
