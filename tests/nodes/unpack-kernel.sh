#!/bin/bash
# Usage: unpack-kernel.sh SUITE ARCHITECTURE FOLDER
# Unpacks the cloud kernel of a Debian suite as FOLDER/vmlinuz and FOLDER/config. It keeps its own
# package lists, and installs nothing on this machine.
set -euo pipefail
suite=$1 architecture=$2 folder=$(realpath -m "$3")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial archives/partial tree
touch status
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
    "${DEBIAN_MIRROR:-http://deb.debian.org/debian} $suite main" >sources.list
options=(-o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true -o Acquire::Languages=none)

# Later suites split a kernel into several packages.
parts_of() {
    apt-cache "${options[@]}" depends "$@" | sed -n 's/^ *\(Pre\)\?Depends: \(linux-.*-cloud-.*\)/\2/p'
}

apt-get "${options[@]}" -qq update --error-on=any
mapfile -t packages < <(parts_of "linux-image-cloud-$architecture")
mapfile -t -O "${#packages[@]}" packages < <(parts_of "${packages[@]}")
apt-get "${options[@]}" -qq download "${packages[@]}"
for package in *.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x -C tree --exclude='*.ko*'
done

rm -rf "$folder"
mkdir -p "$folder"
cp "$(find tree -type f \( -name 'config-*' -o -name config \) -print -quit)" "$folder/config"
cp "$(find tree -type f -name 'vmlinuz*' -print -quit)" "$folder/vmlinuz"
