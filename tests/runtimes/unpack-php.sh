#!/bin/bash
# Usage: unpack-php.sh VERSION ARCHITECTURE LINK
# Unpacks a PHP into a cache, once, and links it as LINK. Debian's come with their servers, their
# headers and all the libraries that they need. A VERSION that starts with "conda-" is conda-forge's.
set -euo pipefail
# shellcheck source=tests/nodes/debian-suite.sh
. "$(dirname "$0")/../nodes/debian-suite.sh"
version=$1 architecture=$2 link=$(realpath -ms "$3")
folder=${XDG_CACHE_HOME:-$HOME/.cache}/kiln/php/$version-$architecture
edition=$(cksum <"$0")

from_conda() {
    micromamba create -qy -p "$folder" --override-channels -c conda-forge "php=${version#conda-}"
}

from_debian() {
    local programs=("php$version-cli") extras=()
    case $version in
    7.4) enter_suite bullseye "$architecture" ;;
    8.2) enter_suite bookworm "$architecture" ;;
    8.4) enter_suite trixie "$architecture" ;;
    *)
        enter_suite sid "$architecture"
        sed -i 'p; s/ sid / experimental /' sources.list
        apt-get "${options[@]}" -qq update --error-on=any
        ;;
    esac
    if [[ $architecture == amd64 ]]; then
        programs+=("php$version-fpm")
        extras=("php$version-dev" tzdata)
    fi
    case $version-$architecture in
    8.[24]-amd64)
        programs+=("libapache2-mod-php$version" "php$version-mbstring" php-{excimer,twig})
        programs+=(php-symfony-{http-kernel,routing,yaml})
        ;;
    esac
    apt-get "${options[@]}" --simulate --no-install-recommends install "${programs[@]}" |
        awk '$1 == "Inst" && $2 ~ /^(lib|zlib|php|apache2-bin)/ && $2 !~ /perl/ { print $2 }' |
        xargs apt-get "${options[@]}" -qq download "${extras[@]}"
    mkdir -p "$folder"/{dev,srv,tmp,usr/{bin,sbin,lib,lib64}}
    ln -s usr/{bin,sbin,lib,lib64} "$folder"
    for package in *.deb; do
        dpkg-deb --fsys-tarfile "$package" |
            tar -x -C "$folder" --keep-directory-symlink --exclude=./usr/share/{doc,man,locale}
    done
    find "$folder" -type l -lname '/*' -print0 | while IFS= read -r -d '' each; do
        ln -sfnr "$folder$(readlink "$each")" "$each"
    done
}

mkdir -p "$(dirname "$folder")" "$(dirname "$link")"
exec 9>"$folder.lock"
flock 9
if [[ $(cat "$folder/.unpacked" 2>/dev/null) != "$edition" ]]; then
    rm -rf "$folder"
    if [[ $version == conda-* ]]; then from_conda; else from_debian; fi
    echo "$edition" >"$folder/.unpacked"
fi
ln -sfn "$folder" "$link"
