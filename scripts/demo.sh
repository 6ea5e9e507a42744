#!/bin/bash
# Usage: demo.sh BUILD_FOLDER
# Runs a collector, a workload and an agent that profiles it, and shows the live profile until
# Ctrl-C. PORT picks the collector's port on loopback.
set -euo pipefail
build=$(realpath "$1")
export PATH=$build/bin:$PATH

as_root=()
if ((EUID != 0)); then
    echo "The agent loads BPF programs, so it runs under sudo."
    sudo -v
    as_root=(sudo)
fi

is_taken() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }
port=${PORT:-7070}
while [[ -z ${PORT:-} ]] && is_taken "$port"; do ((port++)); done
url=http://127.0.0.1:$port

# Stops them last first, so that the agent still has a collector for its last window.
children=()
clean_up() {
    trap '' INT TERM HUP
    for pid in "${children[@]}"; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" || true
    done
    rm -rf "$folder"
}
folder=$(mktemp -d -t kiln-demo.XXXXXX)
trap clean_up EXIT
trap 'exit 0' INT TERM HUP

# start COMMAND...: a background job of a script ignores Ctrl-C, unless it sets its own handler.
start() {
    "$@" &
    children=("$!" "${children[@]}")
}

start setsid kiln-collector --listen "127.0.0.1:$port" --data-dir "$folder/data" 2>"$folder/log"
until is_taken "$port"; do
    kill -0 "$!" 2>/dev/null || { cat "$folder/log" >&2 && exit 1; }
    sleep 0.1
done

start setsid "$build/workloads/burner" shop 0 50
start "${as_root[@]}" "$build/bin/kiln" record --pid "$!" --frequency 99 --collector "$url" \
    --label service=shop 2>>"$folder/log"

echo "The workload spends 70% of its time in one function and 30% in another. Ctrl-C ends the demo."
echo "The web UI is at $url/"
start kiln watch '{service="shop"}' --collector "$url"

# None of them ends by itself unless something is wrong.
wait -n "${children[@]}" || true
cat "$folder/log" >&2
false
