#!/bin/bash
# Usage: unpack-qemu.sh FILE
# Unpacks Debian 13's emulator of arm64 processes. Debian 12's has no vDSO, and cannot show gdb a
# process's mappings.
set -euo pipefail
# shellcheck source=tests/nodes/debian-suite.sh
. "$(dirname "$0")/../nodes/debian-suite.sh"
file=$(realpath -m "$1")

enter_suite trixie "$(dpkg --print-architecture)"
apt-get "${options[@]}" -qq download qemu-user
mkdir -p "$(dirname "$file")"
dpkg-deb --fsys-tarfile qemu-user_*.deb | tar -xO ./usr/bin/qemu-aarch64 >"$file"
chmod +x "$file"
