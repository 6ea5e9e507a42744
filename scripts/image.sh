#!/bin/bash
# Usage: image.sh build ARCHIVE    builds localhost/kiln:dev and saves it
#        image.sh push REFERENCE   pushes what was built
# ENGINE picks buildah, podman or docker. BASE_IMAGE replaces debian:bookworm-slim.
# ARCHES is amd64, arm64 or both, and by default this machine's.
set -euo pipefail
cd "$(dirname "$0")/.."
image=localhost/kiln:dev list=localhost/kiln:dev-all
own=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
read -ra architectures <<<"${ARCHES:-$own}"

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

# find_base ARCHITECTURE
# Debian's image if it is here or can be pulled. Failing that, root's buildah can make its like.
find_base() {
    local base=${BASE_IMAGE:-docker.io/library/debian:bookworm-slim}
    if [[ $ENGINE != buildah || $EUID != 0 || -n ${BASE_IMAGE:-} ]] ||
        buildah pull --quiet --policy missing --platform "linux/$1" "$base" >/dev/null; then
        echo "$base"
    else
        echo "$base cannot be pulled: using a base made from Debian's packages" >&2
        scripts/base-image.sh "$1"
    fi
}

# compile TAG ARCHITECTURE...
compile() {
    local tag=$1 base builder platforms
    shift
    base=$(find_base "$1")
    builder=$base
    [[ $1 == "$own" ]] || builder=$(find_base "$own")
    platforms=$(IFS=, && echo "${*/#/linux/}")
    local options=(--file Containerfile --tag "$tag" --platform "$platforms"
        --build-arg "BASE_IMAGE=$base" --build-arg "BUILD_IMAGE=$builder"
        --build-arg "BUILD_ON=linux/$own")
    [[ -z ${NODE_EXTRA_CA_CERTS:-} ]] || options+=(--secret "id=npm-ca,src=$NODE_EXTRA_CA_CERTS")
    # chroot isolation also works inside a container, as in most CI
    [[ $ENGINE != buildah ]] || options+=(--layers --isolation chroot)
    "$ENGINE" build "${options[@]}" .
}

# docker keeps several architectures under one name. The others need a list of images.
needs_list() {
    [[ $ENGINE == buildah || $ENGINE == podman ]] && ((${#architectures[@]} > 1))
}

compile_list() {
    local architecture
    "$ENGINE" manifest rm "$list" &>/dev/null || true
    "$ENGINE" manifest create "$list" >/dev/null
    for architecture in "${architectures[@]}"; do
        compile "$image-$architecture" "$architecture"
        "$ENGINE" manifest add "$list" "containers-storage:$image-$architecture" >/dev/null
    done
}

build() {
    local archive=$1
    mkdir -p "$(dirname "$archive")"
    rm -f "$archive"
    if needs_list; then
        compile_list
        "$ENGINE" manifest push --quiet --all "$list" "oci-archive:$archive:$image"
    else
        compile "$image" "${architectures[@]}"
        case $ENGINE in
        buildah) buildah push --quiet "$image" "oci-archive:$archive:$image" ;;
        podman) podman save --quiet --format oci-archive --output "$archive" "$image" ;;
        *) "$ENGINE" save --output "$archive" "$image" ;;
        esac
    fi
    echo "Built $image for ${architectures[*]}: $archive"
}

push() {
    if needs_list; then
        "$ENGINE" manifest push --all "$list" "docker://$1"
    else
        "$ENGINE" tag "$image" "$1"
        "$ENGINE" push "$1"
    fi
}

ENGINE=${ENGINE:-$(find_engine)}
case ${1:-} in
build) build "$2" ;;
push) push "$2" ;;
*) echo "usage: image.sh build ARCHIVE | push REFERENCE" >&2 && exit 2 ;;
esac
