#!/bin/bash
# Usage: pythons-arm64.sh FOLDER
# Unpacks the interpreters for arm64 that are saved as replay cases. They are conda-forge's, and
# for 3.15 Debian's, with the libraries that it needs.
set -euo pipefail
# shellcheck source=tests/nodes/debian-suite.sh
. "$(dirname "$0")/../nodes/debian-suite.sh"
folder=$(realpath -m "$1")
rm -rf "$folder"

for version in 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t; do
    case $version in
    3.9 | 3.1[012]) build=cpython ;;
    *) build=cp${version/./} ;;
    esac
    micromamba create -qy --no-deps --no-pyc --platform linux-aarch64 -p "$folder/$version" \
        --override-channels -c conda-forge "python=${version%t}.*=*_$build"
done

enter_suite sid arm64
apt-get "${options[@]}" -qq download python3.15-minimal libpython3.15-{minimal,stdlib} libc6 libexpat1 \
    libgcc-s1 libzstd1 zlib1g
for package in *.deb; do dpkg-deb --extract "$package" "$folder/3.15"; done
ln -s usr/bin usr/lib "$folder/3.15"
ln -s python3.15 "$folder/3.15/bin/python3"
touch "$folder/.unpacked"
