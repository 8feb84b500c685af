#!/usr/bin/env bash
# Prints config/default, or the folder given, as one manifest, with OPERATOR_IMAGE
# and AGENT_IMAGE if they are set.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=hack/tools.sh
source hack/tools.sh

folder=${1:-config/default}
operator=${OPERATOR_IMAGE:-breakwater-operator:dev}
agent=${AGENT_IMAGE:-breakwater-agent:dev}
for image in "$operator" "$agent"; do
  [[ $image =~ ^[A-Za-z0-9][A-Za-z0-9._/:@-]*$ ]] || die "'$image' is not the name of an image"
done
have kubectl || PATH=$(hack/control-plane.sh):$PATH

echo "# Generated from $folder by hack/install-yaml.sh. DO NOT EDIT."
kubectl kustomize "$folder" |
  sed -e "s|image: breakwater-operator:dev$|image: $operator|" -e "s|--agent-image=breakwater-agent:dev$|--agent-image=$agent|"
