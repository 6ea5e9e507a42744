#!/bin/bash
# Usage: smoke.sh BIN_FOLDER
# A first check of a build on another system, with nothing to install: each program starts, and the
# plugin reads a file. If there is a collector, the file also goes through that.
set -euo pipefail
bin=$1
work=$(mktemp -d)
trap 'kill ${collector:-} 2>/dev/null || true; rm -rf "$work"' EXIT

expect() {
    local output
    output=$("${@:2}")
    if [[ $output != *"$1"* ]]; then
        printf 'error: %s did not print %s, but:\n%s\n' "${*:2}" "$1" "$output" >&2
        exit 1
    fi
}

for program in "$bin/kiln" "$bin"/kiln-*; do
    [[ ! -x $program ]] || "$program" --version
done
printf 'main;heavy 7\nmain;light 3\n' >"$work/split.folded"
expect 70.0% "$bin/kiln" top "$work/split.folded"

if [[ -x $bin/kiln-collector ]]; then
    "$bin/kiln-collector" --listen 127.0.0.1:0 --data-dir "$work/data" 2>"$work/log" &
    collector=$!
    until KILN_COLLECTOR=$(grep -o 'http://127[0-9.:]*' "$work/log"); do
        kill -0 "$collector" || { cat "$work/log" >&2 && exit 1; }
        sleep 0.2
    done
    export KILN_COLLECTOR
    "$bin/kiln" upload "$work/split.folded" --label service=smoke
    expect 70.0% "$bin/kiln" top '{service="smoke"}' --type samples
    "$bin/kiln" watch '{}' --count 1
fi
echo "The programs in $bin work."
