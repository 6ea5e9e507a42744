#!/bin/bash
# Starts a real Kubernetes cluster in private namespaces, with no route out. env.sh has the settings.
set -euo pipefail
. "$(dirname "$0")/env.sh"
. "$HERE/control-plane.sh"
. "$HERE/node.sh"

new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$PKI/$1.key"; }

# identity NAME SUBJECT [SANS]: a key, a certificate and a kubeconfig.
identity() {
    new_key "$1"
    openssl req -x509 -new -key "$PKI/$1.key" -subj "$2" -days 7 -out "$PKI/$1.crt" \
        -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -addext basicConstraints=CA:FALSE \
        -addext extendedKeyUsage=serverAuth,clientAuth ${3:+-addext "subjectAltName=$3"}
    install -m 600 /dev/stdin "$PKI/$1.kubeconfig" <<END
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "$API_URL", certificate-authority: $PKI/ca.crt}}]
users: [{name: $1, user: {client-certificate: $PKI/$1.crt, client-key: $PKI/$1.key}}]
contexts: [{name: test, context: {cluster: test, user: $1}}]
current-context: test
END
}

make_sandbox() {
    mkdir "$STATE/$1"
    make_cgroup "$CGROUP/$1"
    env -i PATH="$TOOLS_PATH" CLUSTER="$CLUSTER" TOOLS="$TOOLS" STATE="$STATE" CGROUP_VIEW="$CGROUP_VIEW" \
        setsid unshare --pid --mount --net --uts --ipc --fork --kill-child \
        "$HERE/sandbox.sh" "$1" </dev/null &>"$STATE/$1/init.log" &
    wait_for 30 test -e "$STATE/$1/ready" || { cat "$STATE/$1/init.log" >&2; return 1; }
}

set_if_present() { if [[ -e /sys/fs/cgroup/$1 ]]; then echo "$2" >"/sys/fs/cgroup/$1"; fi; }

# With the default weight, a busy machine would give the whole cluster the share of one process.
set_resources() {
    set_if_present "$CGROUP/memory.max" "$MEMORY_LIMIT"
    set_if_present "memory/$CGROUP/memory.limit_in_bytes" "$MEMORY_LIMIT"
    set_if_present "$CGROUP/cpu.weight" 500
    set_if_present "cpu/$CGROUP/cpu.shares" 5120
}

[[ ! -e $STATE ]] || { echo "cluster $CLUSTER exists: take it down first" >&2; exit 1; }
mkdir -m 700 "$STATE"
mkdir "$PKI" "$STATE/home"
touch "$STATE/.cluster"
make_cgroup "$CGROUP"
set_resources

start_control_plane
for n in $(seq "$NODES"); do start_node "$n"; done
wait_for 180 test -e "$STATE/cp/api-ready"
for n in $(seq "$NODES"); do
    wait_for 120 kubectl wait --for=condition=Ready "node/node$n" --timeout=20s ||
        { tail -n 20 "$STATE/node$n"/var/log/*.log >&2; exit 1; }
    add_volumes "node$n"
done
wait_for 120 kubectl get serviceaccount default
