#!/bin/bash
# Usage: install-packages.sh [--check] GROUP...
# Installs those Debian packages in packages/GROUP.txt that are missing. With --check it only names
# them, and fails. On other systems it does nothing: install the equivalents by hand. A line
# "PACKAGE unless PROGRAM" is left out where that program is on PATH already.
set -euo pipefail
check=false
if [[ $1 == --check ]]; then
    check=true
    shift
fi
command -v apt-get >/dev/null || exit 0
cd "$(dirname "$0")/packages"

wanted=$(sed 's/#.*//' "${@/%/.txt}" | while read -r package _ program; do
    if [[ $package ]] && ! command -v "$program" >/dev/null; then echo "$package"; fi
done | sort -u)
installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u)
mapfile -t missing < <(comm -23 <(echo "$wanted") <(echo "$installed"))
((${#missing[@]})) || exit 0

if $check; then
    echo "error: packages are missing: ${missing[*]}" >&2
    echo "hint: \`make packages\` installs all that the build needs, or run:" >&2
    echo "  sudo apt-get install --no-install-recommends ${missing[*]}" >&2
    exit 1
fi

as_root=()
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "error: packages are missing; as root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo)
fi
echo "Installing ${missing[*]}"
# An unrelated source that is out of reach must not stop the install.
"${as_root[@]}" apt-get update -qq || true
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
