#!/bin/bash
# Usage: TAG=vVERSION IMAGE=REPOSITORY CHARTS=oci://FOLDER publish.sh FOLDER VERSION
# Pushes the image that was built and FOLDER's chart, and then makes a GitHub release of FOLDER.
# Log in first, to the registry with the engine and helm, and to GitHub with gh.
set -euo pipefail
cd "$(dirname "$0")/.."
dist=$1 version=$2
chart=$dist/kiln-$version.tgz

refuse() {
    echo "error: $*" >&2
    exit 2
}

[[ ${TAG:-} && ${IMAGE:-} && ${CHARTS:-} ]] || refuse "set TAG, IMAGE and CHARTS; see docs/releasing.md"
[[ $TAG == "v$version" ]] || refuse "the tag is $TAG, but the Makefile's VERSION is $version"
[[ -f $chart ]] || refuse "there is no $chart: run make dist"
(cd "$dist" && sha256sum --check --quiet SHA256SUMS)
settings=$(tar -xOf "$chart" kiln/Chart.yaml kiln/values.yaml)
for line in "version: $version" "appVersion: $version"; do
    grep -qxF "$line" <<<"$settings" || refuse "charts/kiln/Chart.yaml must say \"$line\""
done
grep -qxF "  repository: $IMAGE" <<<"$settings" ||
    refuse "the chart does not pull $IMAGE: run make dist with the same IMAGE"

# In this order, nothing is public before what it refers to.
scripts/image.sh push "$IMAGE:$version"
scripts/helm.sh push "$chart" "$CHARTS"
gh release create "$TAG" --verify-tag --title "Kiln $version" --notes-file - "$dist"/* <<END
\`\`\`sh
kubectl krew install --manifest kiln.yaml
kubectl kiln check --image $IMAGE:$version
helm install kiln $CHARTS/kiln --version $version -n kiln --create-namespace
\`\`\`

The image is \`$IMAGE:$version\`. CHANGELOG.md, in each archive, says what has changed.
END
