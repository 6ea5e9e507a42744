#!/bin/bash
# Usage: unpack-kernel.sh SUITE ARCHITECTURE FOLDER
# Unpacks the cloud kernel of a Debian suite into FOLDER: vmlinuz, config and overlay.ko.
set -euo pipefail
# shellcheck source=tests/nodes/debian-suite.sh
. "$(dirname "$0")/debian-suite.sh"
suite=$1 architecture=$2 folder=$(realpath -m "$3")

# Later suites split a kernel into several packages.
parts_of() {
    apt-cache "${options[@]}" depends "$@" | sed -n 's/^ *\(Pre\)\?Depends: \(linux-.*-cloud-.*\)/\2/p'
}

enter_suite "$suite" "$architecture"
mapfile -t packages < <(parts_of "linux-image-cloud-$architecture")
mapfile -t -O "${#packages[@]}" packages < <(parts_of "${packages[@]}")
apt-get "${options[@]}" -qq download "${packages[@]}"
for package in *.deb; do
    dpkg-deb --extract "$package" tree
done
find tree -name overlay.ko.xz -exec xz --decompress {} +

rm -rf "$folder"
mkdir -p "$folder"
cp "$(find tree -type f \( -name 'config-*' -o -name config \) -print -quit)" "$folder/config"
cp "$(find tree -name overlay.ko -print -quit)" "$folder"
cp "$(find tree -type f -name 'vmlinuz*' -print -quit)" "$folder/vmlinuz"
