#!/bin/bash
# Usage: image.sh build ARCHIVE    builds localhost/kiln:dev and saves it
#        image.sh push REFERENCE   pushes what was built
# ENGINE picks buildah, podman or docker. BASE_IMAGE replaces debian:bookworm-slim.
set -euo pipefail
cd "$(dirname "$0")/.."
image=localhost/kiln:dev

# The first engine that answers: a docker client may have no daemon behind it.
find_engine() {
    local engine
    for engine in buildah podman docker; do
        if "$engine" info &>/dev/null; then
            echo "$engine"
            return
        fi
    done
    scripts/install-packages.sh image >&2
    if ! buildah info &>/dev/null; then
        echo "error: none of buildah, podman and docker works here: install or start one" >&2
        return 1
    fi
    echo buildah
}

# Debian's image if it is here or can be pulled. Failing that, root's buildah can make its like.
find_base() {
    local base=${BASE_IMAGE:-docker.io/library/debian:bookworm-slim}
    if [[ $ENGINE != buildah || $EUID != 0 || -n ${BASE_IMAGE:-} ]] ||
        buildah pull --quiet --policy missing "$base" >/dev/null; then
        echo "$base"
    else
        echo "$base cannot be pulled: using a base made from Debian's packages" >&2
        scripts/base-image.sh
    fi
}

build() {
    local archive=$1 base
    base=$(find_base)
    local options=(--file Containerfile --tag "$image" --build-arg "BASE_IMAGE=$base")
    [[ -z ${NODE_EXTRA_CA_CERTS:-} ]] || options+=(--secret "id=npm-ca,src=$NODE_EXTRA_CA_CERTS")
    mkdir -p "$(dirname "$archive")"
    rm -f "$archive"
    case $ENGINE in
    buildah) # chroot isolation also works inside a container, as in most CI
        buildah build --layers --isolation chroot "${options[@]}" .
        buildah push --quiet "$image" "oci-archive:$archive:$image"
        ;;
    podman)
        podman build "${options[@]}" .
        podman save --quiet --format oci-archive --output "$archive" "$image"
        ;;
    *)
        "$ENGINE" build "${options[@]}" .
        "$ENGINE" save --output "$archive" "$image"
        ;;
    esac
    echo "Built $image: $archive"
}

push() {
    "$ENGINE" tag "$image" "$1"
    "$ENGINE" push "$1"
}

ENGINE=${ENGINE:-$(find_engine)}
case ${1:-} in
build) build "$2" ;;
push) push "$2" ;;
*) echo "usage: image.sh build ARCHIVE | push REFERENCE" >&2 && exit 2 ;;
esac
