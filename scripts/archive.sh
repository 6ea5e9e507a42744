#!/bin/bash
# Usage: [IMAGE=REPOSITORY] [STRIP=PROGRAM] archive.sh BUILD_FOLDER VERSION ARCHITECTURE FOLDER
# Packs one architecture's programs, with the chart, the manifests and the docs, into FOLDER. With
# IMAGE, the chart and the manifests pull IMAGE:VERSION.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1 version=$2 dist=$4
name=kiln-$version-linux-$3
tree=$dist/$name

mkdir -p "$tree/bin"
cp "$build"/bin/kiln-* "$build/standalone/kubectl-kiln" "$tree/bin"
"${STRIP:-strip}" --strip-debug "$tree"/bin/*
# Copies, as krew refuses an archive that holds links.
cp "$tree/bin/kubectl-kiln" "$tree/bin/kiln"
cp "$tree/bin/kubectl-kiln" "$tree/bin/kubectl_complete-kiln"
cp -r charts manifests docs "$build/standalone/NOTICES.txt" "$tree"
cp scripts/packages/runtime.txt "$tree/debian-packages.txt"
find . -maxdepth 1 \( -name '*.md' -o -name 'LICENSE*' \) -exec cp -t "$tree" {} +
if [[ ${IMAGE:-} ]]; then
    sed -i "s|^  repository: localhost/kiln$|  repository: $IMAGE|; s|^  tag: dev$|  tag: \"$version\"|" \
        "$tree/charts/kiln/values.yaml"
    sed -i "s|localhost/kiln:dev|$IMAGE:$version|" "$tree/manifests/kiln.yaml"
fi

tar -C "$dist" --owner 0 --group 0 --sort name -czf "$dist/$name.tar.gz" "$name"
tar -C "$tree/charts" --owner 0 --group 0 --sort name -czf "$dist/kiln-$version.tgz" kiln
rm -r "$tree"
