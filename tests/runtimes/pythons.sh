#!/bin/bash
# Installs an interpreter of each CPython version from conda-forge into a cache, once, and links
# the cache as $1. The tests import nothing that needs another library, so none is installed.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kiln/python
mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9

# provide FOLDER PACKAGE
provide() {
    [[ $(cat "$cache/$1/package" 2>/dev/null) != "$2" ]] || return 0
    rm -rf "${cache:?}/$1"
    micromamba create -qy --no-deps -p "$cache/$1" --override-channels -c conda-forge "$2"
    echo "$2" >"$cache/$1/package"
}

for minor in 7 8 9 10 11 12; do provide "3.$minor" "python=3.$minor.*=*_cpython"; done
for minor in 13 14 15; do provide "3.$minor" "python=3.$minor.*=*_cp3$minor"; done
for minor in 13 14; do provide "3.${minor}t" "python=3.$minor.*=*_cp3${minor}t"; done
ln -sfn "$cache" "$1"
