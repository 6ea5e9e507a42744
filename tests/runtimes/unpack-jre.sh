#!/bin/bash
# Usage: unpack-jre.sh VERSION ARCHITECTURE FOLDER
# Unpacks a JRE of Debian unstable into FOLDER, with the libraries that it needs. FOLDER/bin/java
# runs it with those, and under qemu if it is for arm64.
set -euo pipefail
# shellcheck source=tests/nodes/debian-suite.sh
. "$(dirname "$0")/../nodes/debian-suite.sh"
version=$1 architecture=$2 folder=$(realpath -m "$3")

enter_suite sid "$architecture"
apt-get "${options[@]}" -qq download "openjdk-$version-jre-headless" libc6 libgcc-s1 libstdc++6 zlib1g
rm -rf "$folder"
mkdir -p "$folder/bin"
for package in *.deb; do
    dpkg-deb --extract "$package" "$folder"
done
find "$folder" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
    ln -sfn "$folder$(readlink "$link")" "$link"
done
ln -s usr/lib "$folder/lib"

java=$(find "$folder/usr/lib/jvm" -type f -name java)
libraries=$(echo "$folder"/usr/lib/*-linux-gnu)
launcher="$libraries/ld-linux-x86-64.so.2 --library-path $libraries"
[[ $architecture == amd64 ]] || launcher="qemu-aarch64-static -L $folder"
printf '#!/bin/sh\nexec %s %s "$@"\n' "$launcher" "$java" >"$folder/bin/java"
chmod +x "$folder/bin/java"
