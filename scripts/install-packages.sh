#!/bin/bash
# Usage: install-packages.sh [--check] GROUP...
# Installs those Debian packages in packages/GROUP.txt that are missing. With --check it only names
# them, and fails. On other systems it does nothing: install the equivalents by hand. A line
# "PACKAGE unless PROGRAM" is left out where that program is on PATH already, and "PACKAGE | OTHER"
# takes the other where the system does not offer the first.
set -euo pipefail
check=false
if [[ $1 == --check ]]; then
    check=true
    shift
fi
command -v apt-get >/dev/null || exit 0
cd "$(dirname "$0")/packages"

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')

is_installed() {
    [[ $'\n'$installed$'\n' == *$'\n'$1$'\n'* ]]
}

is_offered() {
    [[ $(LC_ALL=C apt-cache policy "$1" 2>/dev/null) == *Candidate:\ [0-9]* ]]
}

list_missing() {
    local package word other
    sed 's/#.*//' "${@/%/.txt}" | while read -r package word other; do
        if [[ -z $package ]] || is_installed "$package"; then continue; fi
        case $word in
        unless) if command -v "$other" >/dev/null; then continue; fi ;;
        '|')
            if is_installed "$other"; then continue; fi
            if ! is_offered "$package" && is_offered "$other"; then package=$other; fi
            ;;
        esac
        echo "$package"
    done | sort -u
}

mapfile -t missing < <(list_missing "$@")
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
# An unrelated source that is out of reach must not stop the install.
"${as_root[@]}" apt-get update -qq || true
mapfile -t missing < <(list_missing "$@")
echo "Installing ${missing[*]}"
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
