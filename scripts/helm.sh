#!/bin/bash
# Runs the helm on PATH, or else the test cluster's.
set -euo pipefail
if command -v helm >/dev/null; then exec helm "$@"; fi
if ! command -v micromamba >/dev/null; then
    echo "error: helm is missing: install it (https://helm.sh), or micromamba to have it fetched" >&2
    exit 1
fi
harness=$(dirname "$0")/../tests/cluster/harness
"$harness/tools.sh" >&2
# shellcheck source=../tests/cluster/harness/env.sh
. "$harness/env.sh"
exec "$TOOLS/kubernetes/bin/helm" "$@"
