#!/bin/bash
# Usage: dist.sh BUILD_FOLDER VERSION
# Fills BUILD_FOLDER/dist with the release archive, the packaged chart and a krew manifest for the
# archive. DIST_URL is the folder that they will be downloaded from.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1 version=$2
os=$(uname -s | tr '[:upper:]' '[:lower:]')
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
name=kiln-$version-$os-$arch
dist=$build/dist
tree=$dist/$name

rm -rf "$dist"
make install PREFIX= DESTDIR="$tree" >/dev/null
strip --strip-debug "$tree"/bin/{kubectl-kiln,kiln-*}
cp -r charts manifests docs "$tree"
cp scripts/packages/runtime.txt "$tree/debian-packages.txt"
find . -maxdepth 1 \( -name '*.md' -o -name 'LICENSE*' \) -exec cp -t "$tree" {} +

# krew refuses an archive that holds links.
tar -C "$dist" --owner 0 --group 0 --sort name --dereference --hard-dereference \
    -czf "$dist/$name.tar.gz" "$name"
tar -C charts --owner 0 --group 0 --sort name -czf "$dist/kiln-$version.tgz" kiln
rm -r "$tree"

cat >"$dist/kiln.yaml" <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: kiln
spec:
  version: v$version
  shortDescription: Show which functions in which pods use the CPU
  description: |
    Reads profiles from Kiln, a continuous profiler for Kubernetes: top tables, flame graphs,
    live views and comparisons. It also reads pprof, JFR and folded files.
  caveats: |
    The plugin loads the system's libraries; debian-packages.txt, beside it, names them.
    Kiln itself is installed with Helm. \`kubectl kiln check\` says whether the cluster is ready.
  platforms:
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: ${DIST_URL:-file://$(realpath "$dist")}/$name.tar.gz
      sha256: "$(sha256sum "$dist/$name.tar.gz" | cut -d' ' -f1)"
      files:
        - {from: $name/bin/*, to: .}
        - {from: $name/debian-packages.txt, to: .}
      bin: kubectl-kiln
END
(cd "$dist" && sha256sum -- *.tar.gz *.tgz >SHA256SUMS)
ls "$dist"/*
