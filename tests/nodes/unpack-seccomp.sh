#!/bin/bash
# Usage: unpack-seccomp.sh FILE
# Saves the seccomp profile of containers/common, from which CRI-O makes its default one.
set -euo pipefail
# shellcheck source=tests/nodes/debian-suite.sh
. "$(dirname "$0")/debian-suite.sh"
file=$(realpath -m "$1")

enter_suite trixie amd64
apt-get "${options[@]}" -qq download golang-github-containers-common
dpkg-deb --extract ./*.deb tree
install -D -m 644 tree/usr/share/containers/seccomp.json "$file"
