#!/bin/bash
# Usage: unpack-node.sh SUITE ARCHITECTURE FOLDER
# Unpacks a Debian suite's Node.js into FOLDER, with the libraries and modules that it needs.
# FOLDER/bin/node runs it with those, and under qemu if it is for arm64.
set -euo pipefail
# shellcheck source=tests/nodes/debian-suite.sh
. "$(dirname "$0")/../nodes/debian-suite.sh"
suite=$1 architecture=$2 folder=$(realpath -m "$3")

enter_suite "$suite" "$architecture"
apt-get "${options[@]}" -qq install --download-only --no-install-recommends nodejs >/dev/null
rm -rf "$folder"
mkdir -p "$folder"
for package in archives/*.deb; do
    dpkg-deb --extract "$package" "$folder"
done
[[ -e $folder/lib ]] || ln -s usr/lib "$folder/lib"

# Debian's Node.js reads some of its own JavaScript from /usr/share as it starts.
own_share="unshare --mount sh -c 'mount --bind $folder/usr/share /usr/share && exec \"\$@\"' sh"
libraries=lib/x86_64-linux-gnu
loader="$folder/$libraries/ld-linux-x86-64.so.2"
launcher="$own_share $loader --library-path $folder/$libraries:$folder/usr/$libraries"
[[ $architecture == amd64 ]] || launcher="qemu-aarch64-static -L $folder"
mkdir -p "$folder/bin"
printf '#!/bin/sh\nexec %s %s "$@"\n' "$launcher" "$folder/usr/bin/node" >"$folder/bin/node"
chmod +x "$folder/bin/node"
