# shellcheck shell=bash
# The sandboxes "node1", "node2", ...: containerd, kubelet and kube-proxy.

# route_node FAMILY N
route_node() {
    local name=node$2 ip peer
    ip=$(host_ip "$1" $((10 + $2)))
    in_net cp ip -batch - <<END
route add $(pod_range "$1" "$2") via $ip
route replace $(service_range "$1") via $ip
END
    in_net "$name" ip -batch - <<END
addr add $(host_interface "$1" $((10 + $2))) dev eth0
route add $(service_range "$1") dev eth0
END
    for peer in $(seq "$NODES"); do
        ((peer == $2)) ||
            in_net "$name" ip route add "$(pod_range "$1" "$peer")" via "$(host_ip "$1" $((10 + peer)))"
    done
    if (($1 == 4)); then
        in_net "$name" sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
    else
        in_net "$name" sysctl -qw net.ipv6.conf.all.forwarding=1 net.bridge.bridge-nf-call-ip6tables=1
    fi
}

wire_node() {
    local name=node$1 family
    in_net cp ip -batch - <<END
link add $name type veth peer name eth0 netns $(pid_of "$name")
link set $name master br0 up
END
    in_net "$name" ip link set eth0 up
    [[ -d /proc/sys/net/bridge ]] || modprobe br_netfilter
    [[ -e /proc/sys/net/netfilter/nf_conntrack_max ]] || modprobe nf_conntrack
    for family in $IP_FAMILIES; do route_node "$family" "$1"; done
}

cni_range() { echo "[{\"subnet\": \"$(pod_range "$1" "$2")\"}]"; }
cni_route() { echo "{\"dst\": \"$(by_family "$1" 10.0.0.0/8 fd00::/16)\"}"; }

# What this host cannot give a container, as jq filters.
spec_edits() {
    if [[ $CGROUP_VIEW == v2 ]] && ! is_pure_v2; then # the controllers are bound to v1
        echo '.linux.resources |= {devices}'
    fi
    if [[ $(setpriv --dump) != *sys_resource* ]]; then
        echo '.process.capabilities |= map_values(. - ["CAP_SYS_RESOURCE"])'
    fi
}

configure_containerd() {
    local box=$STATE/node$1 runc=runc
    mkdir "$box/cni"
    cat >"$box/cni/10-bridge.conflist" <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "ranges": [$(for_families cni_range "$1")],
            "routes": [$(for_families cni_route)]}}]}
END
    spec_edits | paste -sd '|' >"$box/runc.jq"
    if grep -q . "$box/runc.jq"; then
        runc=$box/runc
        cp "$HERE/runc-with-edits.sh" "$runc"
    fi
    cat >"$box/containerd.toml" <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:dev"
  restrict_oom_score_adj = true # lowering it needs CAP_SYS_RESOURCE
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
    conf_dir = "$box/cni"
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    options = {BinaryName = "$runc"}
END
}

configure_kubelet() {
    local name=node$1 box=$STATE/node$1
    mkdir "$box/static-pods"
    cat >"$box/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: $PKI/ca.crt}}
tlsCertFile: $PKI/$name.crt
tlsPrivateKeyFile: $PKI/$name.key
staticPodPath: $box/static-pods
cgroupDriver: cgroupfs
cgroupRoot: /kubelet
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
clusterDNS: ["$API_IP"]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/flex
imageGCHighThresholdPercent: 100 # a collected image could not be pulled again
evictionHard: {memory.available: 100Mi, nodefs.available: 0%, imagefs.available: 0%}
END
}

start_node() {
    local name=node$1 box=$STATE/node$1 ips
    ips=$(for_families host_ip $((10 + $1)))
    identity "$name" "/O=system:nodes/CN=system:node:$name" "IP:${ips/,/,IP:}"
    make_sandbox "$name"
    wire_node "$1"
    configure_containerd "$1"
    configure_kubelet "$1"
    cat >"$box/start.sh" <<END
containerd --config $box/containerd.toml &>/var/log/containerd.log &
# kubelet exits if its runtime does not answer yet.
for line in 'containerd successfully booted' 'Start streaming server'; do
    until grep -qs "\$line" /var/log/containerd.log; do sleep 0.2; done
done
until [ -e $STATE/cp/api-ready ]; do sleep 0.2; done
kubelet --config $box/kubelet.yaml --kubeconfig $PKI/$name.kubeconfig --node-ip $ips \\
    --node-labels topology.kubernetes.io/zone=zone$1 &>/var/log/kubelet.log &
kube-proxy --kubeconfig $PKI/kube-proxy.kubeconfig --proxy-mode iptables \\
    --cluster-cidr $(for_families all_pods_range) --conntrack-max-per-core 0 --oom-score-adj 0 \\
    &>/var/log/kube-proxy.log &
wait
END
    touch "$box/go"
}

# A default storage class, and local volumes that belong to root, as a new disk does.
add_volumes() {
    local n
    {
        cat <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
END
        for n in 1 2 3; do
            mkdir -p "$STATE/$1/var/lib/volumes/$n"
            cat <<END
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $1-$n}
spec:
  storageClassName: local
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /var/lib/volumes/$n}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$1]}]
END
        done
    } | kubectl apply -f - >/dev/null
}
