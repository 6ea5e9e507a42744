#!/bin/bash
# Usage: render-manifests.sh FOLDER
# Renders the chart with its defaults as plain YAML. The CRDs have a file of their own, because
# they must be established before the default policy is applied.
set -euo pipefail
folder=$(realpath "$1")
cd "$(dirname "$0")/.."
# shellcheck disable=SC2016
notice='# Rendered from charts/kiln by `make manifests`. Change the chart, not this file.'

{
    echo "$notice"
    for crd in charts/kiln/crds/*.yaml; do
        echo ---
        cat "$crd"
    done
} >"$folder/crds.yaml"

{
    cat <<END
$notice
apiVersion: v1
kind: Namespace
metadata:
  name: kiln
  labels: {pod-security.kubernetes.io/enforce: privileged} # for the agent
END
    scripts/helm.sh template kiln charts/kiln --namespace kiln --no-hooks --kube-version 1.30.0
} >"$folder/kiln.yaml"
