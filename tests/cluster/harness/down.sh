#!/bin/bash
# Removes what up.sh made, even half-started, and fails if any of it is left. Safe to repeat.
set -euo pipefail
shopt -s nullglob
. "$(dirname "$0")/env.sh"

# Killing a PID namespace's init ends all its processes. The mounts and the network go with them.
for file in "$STATE"/*/pid; do
    if pid=$(pid_of "$(basename "$(dirname "$file")")"); then kill -KILL "$pid"; fi
done

remove_cgroups() { # rmdir fails while a process remains
    local top
    for top in $(cgroup_mounts); do
        [[ ! -d $top/$CGROUP ]] || find "$top/$CGROUP" -depth -type d -delete || return
    done
}
wait_for 60 remove_cgroups

if grep -qF " $STATE/" /proc/self/mountinfo; then
    echo "mounts are left under $STATE" >&2
    exit 1
fi
if [[ -e $STATE/.cluster ]]; then rm -rf --one-file-system "$STATE"; fi
