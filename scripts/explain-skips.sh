#!/bin/bash
# Usage: explain-skips.sh [--needs-go]
# Says what the tests want of this machine that they cannot install. With --needs-go, Go is to come
# from conda-forge, and so micromamba is a must.
set -euo pipefail
cd "$(dirname "$0")/.."
how='Debian 12 has no package of it; see https://mamba.readthedocs.io for the one file to put on PATH'

if ! command -v micromamba >/dev/null; then
    if [[ ${1:-} == --needs-go ]]; then
        echo "error: the tests need micromamba, to install Go, JDKs, Pythons and Kubernetes" >&2
        echo "hint: $how" >&2
        echo "hint: \`make test-quick\` needs none of these" >&2
        exit 1
    fi
    echo "note: without micromamba, the tests of clusters, the chart, Java and Python are skipped. $how"
fi
((EUID == 0)) || echo "note: without root, the tests of the agent and of clusters are skipped"
[[ -d ${KILN_CORPUS:-../shared/corpus} ]] ||
    echo "note: without KILN_CORPUS, the tests of public files are skipped; see docs/testing.md"
