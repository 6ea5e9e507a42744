#!/bin/bash
# Usage: unpack-ruby.sh SUITE ARCHITECTURE FOLDER PACKAGE...
# Unpacks packages of Debian, with all that they need, into FOLDER, which can then be a root.
set -euo pipefail
# shellcheck source=tests/nodes/debian-suite.sh
. "$(dirname "$0")/../nodes/debian-suite.sh"
suite=$1 architecture=$2 folder=$(realpath -m "$3")
shift 3

if [[ $suite == experimental ]]; then
    enter_suite sid "$architecture"
    sed -i 'p; s/ sid / experimental /' sources.list
    apt-get "${options[@]}" -qq update --error-on=any
else
    enter_suite "$suite" "$architecture"
fi
apt-get "${options[@]}" -qq install --download-only --no-install-recommends "$@" >/dev/null
rm -rf "$folder"
mkdir -p "$folder"/{tmp,dev,proc}
for package in archives/*.deb; do
    dpkg-deb --extract "$package" "$folder"
done
for name in lib lib64; do
    [[ -e $folder/$name ]] || ln -s "usr/$name" "$folder/$name"
done
touch "$folder/.unpacked"
