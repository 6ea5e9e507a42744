# shellcheck shell=bash disable=SC2034
# Settings and functions that the harness's scripts share.
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
: "${CLUSTER:=dev}"    # clusters with different names share nothing but TOOLS
: "${NODES:=2}"        # 0: only a control plane
: "${CGROUP_VIEW:=host}" # v2: on a hybrid host, nodes see only cgroup2 and enforce no limits
: "${IP_FAMILIES:=4}"  # 4, 6, or both with the primary first: "6 4"
: "${MEMORY_LIMIT:=6G}"
: "${TOOLS:=${XDG_CACHE_HOME:-$HOME/.cache}/kiln/cluster}"
: "${STATE:=/var/tmp/kiln-cluster-$CLUSTER}" # certificates, data and logs
CGROUP=kiln-cluster-$CLUSTER
PKI=$STATE/pki
TOOLS_PATH=$TOOLS/kubernetes/bin:$TOOLS/coredns/bin:/usr/sbin:/usr/bin

# by_family FAMILY FOR_4 FOR_6
by_family() { if (($1 == 4)); then echo "$2"; else echo "$3"; fi; }

# Each takes a family. The control plane is host 1, and node N is host 10+N.
host_ip() { by_family "$1" "10.200.0.$2" "fd00:200::$2"; }
host_interface() { by_family "$1" "$(host_ip 4 "$2")/24" "$(host_ip 6 "$2")/64 nodad"; }
pod_range() { by_family "$1" "10.244.$2.0/24" "fd00:244:$2::/64"; }
all_pods_range() { by_family "$1" 10.244.0.0/16 fd00:244::/32; }
service_range() { by_family "$1" 10.96.0.0/16 fd00:96::/112; }

# for_families FUNCTION ARGUMENT...: its answer for each family, joined by commas.
for_families() {
    local family
    for family in $IP_FAMILIES; do "$1" "$family" "${@:2}"; done | paste -sd,
}

PRIMARY=${IP_FAMILIES%% *}
API_IP=$(host_ip "$PRIMARY" 1)
API_URL=https://$(by_family "$PRIMARY" "$API_IP" "[$API_IP]"):6443

# The mount point of every cgroup hierarchy: one on a pure v2 host.
cgroup_mounts() { findmnt -rn -t cgroup,cgroup2 -o TARGET | grep ^/sys/fs/cgroup | sort -u; }
is_pure_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# delegate DIR: hands a v2 group's controllers to its children.
delegate() { sed -E 's/[^ ]+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

# make_cgroup PATH: the same group in every hierarchy.
make_cgroup() {
    local top
    if is_pure_v2; then delegate "$(dirname "/sys/fs/cgroup/$1")"; fi
    for top in $(cgroup_mounts); do
        mkdir "$top/$1"
        if ! is_pure_v2 && [[ -e $top/cpuset.cpus ]]; then # a new v1 cpuset is empty
            cat "$top/cpuset.cpus" >"$top/$1/cpuset.cpus"
            cat "$top/cpuset.mems" >"$top/$1/cpuset.mems"
        fi
    done
}

# The PID of a sandbox's init. Fails if it is gone, or the number has been reused.
pid_of() {
    local pid
    pid=$(cat "$STATE/$1/pid" 2>/dev/null) &&
        grep -qs ":/$CGROUP/$1\(/\|$\)" "/proc/$pid/cgroup" && echo "$pid"
}

# in_net SANDBOX COMMAND...: in its network, with the caller's files.
in_net() { nsenter -t "$(pid_of "$1")" -n env PATH="$TOOLS_PATH" "${@:2}"; }

# in_box SANDBOX COMMAND...: in all of its namespaces.
in_box() { nsenter -t "$(pid_of "$1")" -a env -i PATH="$TOOLS_PATH" "${@:2}"; }

kubectl() { in_box cp kubectl --kubeconfig "$PKI/admin.kubeconfig" "$@"; }

# wait_for SECONDS COMMAND...
wait_for() {
    local end=$((SECONDS + $1 * ${PATIENCE:-1}))
    until "${@:2}" &>/dev/null; do
        ((SECONDS < end)) || { echo "timed out: ${*:2}; the logs are in $STATE/*/var/log" >&2; return 1; }
        sleep 0.3
    done
}
