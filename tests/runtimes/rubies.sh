#!/bin/bash
# Installs an interpreter of each Ruby version from conda-forge into a cache, once, and links the
# cache as $1. 2.7 stands for those that are unsupported. The tests need few of their libraries.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kiln/ruby
mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9

for version in 2.7 3.1 3.2 3.3 3.4 4.0; do
    [[ ! -e $cache/$version/.installed ]] || continue
    rm -rf "${cache:?}/$version"
    micromamba create -qy --no-deps -p "$cache/$version" --override-channels -c conda-forge \
        "ruby=$version.*" gmp libzlib libxcrypt libgcc
    touch "$cache/$version/.installed"
done
ln -sfn "$cache" "$1"
