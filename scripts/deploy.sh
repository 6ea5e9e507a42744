#!/bin/bash
# Usage: [IMAGE=REPOSITORY[:TAG]] deploy.sh ARCHIVE [HELM_OPTION...]
# Builds the image, pushes it to IMAGE or loads it on kind, and installs the chart on the current
# context.
set -euo pipefail
cd "$(dirname "$0")/.."
archive=$1
namespace=${KILN_NAMESPACE:-kiln}

context=$(kubectl config current-context)
if [[ -z ${IMAGE:-} && $context != kind-* ]]; then
    echo "error: $context is not a kind cluster, so its nodes must pull the image" >&2
    echo "hint: make deploy IMAGE=registry.example.com/team/kiln" >&2
    exit 2
fi

scripts/image.sh build "$archive"
build=$(sha256sum "$archive" | cut -c-12)

if [[ -z ${IMAGE:-} ]]; then
    repository=localhost/kiln tag=dev policy=Never
    kind load image-archive "$archive" --name "${context#kind-}"
else
    repository=$IMAGE tag=$build policy=IfNotPresent
    if [[ ${IMAGE##*/} == *:* ]]; then # a given tag may have named another build before
        repository=${IMAGE%:*} tag=${IMAGE##*:} policy=Always
    fi
    scripts/image.sh push "$repository:$tag"
fi

# The annotation replaces the pods when the image has changed and its tag has not.
options=(--set "image.repository=$repository,image.pullPolicy=$policy" --set-string "image.tag=$tag")
for component in agent collector controller; do
    options+=(--set-string "$component.podAnnotations.kiln\.dev/build=$build")
done
scripts/helm.sh upgrade --install kiln charts/kiln --namespace "$namespace" --create-namespace \
    --reset-then-reuse-values "${options[@]}" "${@:2}"
# The collector is a StatefulSet or, with ClickHouse, a Deployment.
kubectl --namespace "$namespace" rollout status statefulset,deployment,daemonset \
    --selector app.kubernetes.io/name=kiln --timeout 5m
