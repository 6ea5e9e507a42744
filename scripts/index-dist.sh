#!/bin/bash
# Usage: [DIST_URL=URL] [IMAGE=REPOSITORY] index-dist.sh FOLDER VERSION
# Adds a krew manifest and checksums to the archives in FOLDER, which will be downloaded from DIST_URL.
set -euo pipefail
cd "$1"
version=$2

cat >kiln.yaml <<END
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
    Kiln itself is installed with Helm. This says whether the cluster is ready for it:
      kubectl kiln check${IMAGE:+ --image $IMAGE:$version}
    \`record\` and \`ci run\` start kiln-agent, which needs the libraries in debian-packages.txt.
  platforms:
END
for archive in *.tar.gz; do
    name=${archive%.tar.gz}
    cat >>kiln.yaml <<END
    - selector:
        matchLabels: {os: linux, arch: ${name##*-}}
      uri: ${DIST_URL:-file://$PWD}/$archive
      sha256: "$(sha256sum "$archive" | cut -d' ' -f1)"
      files:
        - {from: $name/bin/*, to: .}
        - {from: $name/*.txt, to: .}
      bin: kubectl-kiln
END
done
sha256sum -- *.tar.gz *.tgz kiln.yaml >SHA256SUMS
ls "$PWD"/*
