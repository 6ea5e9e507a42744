#!/bin/bash
# Makes a stand-in for debian:bookworm-slim from Debian's packages, for machines that reach no
# registry, and prints its name. Needs root. The image stays in buildah's storage.
set -euo pipefail
image=localhost/kiln-base:bookworm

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
            --aptopt='Acquire::Languages "none"' bookworm "$tree"
        container=$(buildah from scratch)
        buildah copy --quiet "$container" "$tree" /
        buildah config --cmd bash \
            --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
        buildah commit --quiet --rm "$container" "$image"
    } >&2
fi
echo "$image"
