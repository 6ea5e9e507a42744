#!/bin/bash
# Usage: unpack-debian.sh ARCHITECTURE FOLDER [PACKAGE...]
# Unpacks into FOLDER Debian's kernel and busybox, and the packages with all that they depend on.
# It keeps its own package lists, and installs nothing on this machine.
set -euo pipefail
architecture=$1 folder=$(realpath -m "$2")
shift 2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial archives/partial
touch status
options=(-qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)

# An unrelated source that is out of reach must not stop this.
apt-get "${options[@]}" update || true
kernel=$(apt-cache "${options[@]}" -q=0 depends "linux-image-cloud-$architecture" |
    sed -n 's/.*Depends: //p')
(cd archives && apt-get "${options[@]}" download "$kernel")
apt-get "${options[@]}" install --yes --download-only --no-install-recommends busybox-static "$@"

rm -rf "$folder"
mkdir -p "$folder"
for package in archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x -C "$folder" --exclude=./lib/modules
done
# Absolute links would lead to this machine's libraries.
find "$folder" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
    ln -sfn "$folder$(readlink "$link")" "$link"
done
