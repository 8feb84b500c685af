#!/usr/bin/env bash
# Regenerates every generated file from the Go sources.
set -euo pipefail
cd "$(dirname "$0")/.."

version=v0.23.0
tools=$PWD/.cache/controller-gen-$version
if [[ ! -x $tools/controller-gen ]]; then
  GOBIN=$tools go install "sigs.k8s.io/controller-tools/cmd/controller-gen@$version"
fi

# retry.multiplier is a float, which controller-gen calls dangerous.
"$tools/controller-gen" object crd:allowDangerousTypes=true paths=./api/... output:crd:dir=config/crd/bases
"$tools/controller-gen" rbac:roleName=breakwater-operator webhook paths=./internal/operator paths=./internal/injector \
  output:rbac:dir=config/rbac output:webhook:dir=config/webhook
go run ./hack/reference
