#!/bin/bash
# Usage: base-image.sh [ARCHITECTURE]
# Makes a stand-in for debian:bookworm-slim from Debian's packages, for machines that reach no
# registry, and prints its name. Needs root. The image stays in buildah's storage.
set -euo pipefail
own=$(dpkg --print-architecture)
architecture=${1:-$own}
image=localhost/kiln-base:bookworm
[[ $architecture == "$own" ]] || image+=-$architecture

if ! buildah inspect --type image "$image" &>/dev/null; then
    {
        "$(dirname "$0")/install-packages.sh" image
        echo "Bootstrapping $image"
        tree=$(mktemp -d -p /var/tmp)
        trap 'rm -rf --one-file-system "$tree"' EXIT
        chmod 755 "$tree"
        unshare --mount mmdebstrap --quiet --variant=apt --dpkgopt=force-unsafe-io \
            --dpkgopt='path-exclude=/usr/share/'{doc,man,info,locale}'/*' \
            --dpkgopt='path-include=/usr/share/doc/*/copyright' \
            --aptopt='Acquire::Languages "none"' --architectures="$architecture" bookworm "$tree"
        container=$(buildah from scratch)
        buildah copy --quiet "$container" "$tree" /
        buildah config --arch "$architecture" --cmd bash \
            --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
        buildah commit --quiet --rm "$container" "$image"
    } >&2
fi
echo "$image"
