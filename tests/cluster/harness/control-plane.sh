# shellcheck shell=bash
# The sandbox "cp": etcd, the API server, its controllers, DNS, and the bridge that joins the nodes.

make_control_plane_identities() {
    new_key ca
    openssl req -x509 -new -key "$PKI/ca.key" -subj /CN=test-ca -days 7 -out "$PKI/ca.crt"
    new_key sa
    openssl pkey -in "$PKI/sa.key" -pubout -out "$PKI/sa.pub"
    identity apiserver /CN=kube-apiserver \
        "IP:$API_IP,IP:10.96.0.1,IP:fd00:96::1$(printf ,DNS:%s kubernetes{,.default{,.svc{,.cluster.local}}})"
    identity admin /O=system:masters/CN=admin
    identity controller-manager /CN=system:kube-controller-manager
    identity scheduler /CN=system:kube-scheduler
    identity kube-proxy /CN=system:kube-proxy
}

start_control_plane() {
    local box=$STATE/cp family
    make_control_plane_identities
    make_sandbox cp
    in_net cp ip -batch - <<END
link add br0 address 02:00:00:00:00:01 type bridge
$(for family in $IP_FAMILIES; do echo "addr add $(host_interface "$family" 1) dev br0"; done)
link set br0 up
END
    cat >"$box/Corefile" <<END
.:53 {
    bind $API_IP
    kubernetes cluster.local in-addr.arpa {
        kubeconfig $PKI/admin.kubeconfig test
    }
}
END
    # The API server starts again whenever it ends, once the file "hold" is gone.
    cat >"$box/start.sh" <<END
etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 \\
    --advertise-client-urls http://127.0.0.1:2379 --logger zap &>/var/log/etcd.log &
while sleep 0.1; do
    [ ! -e $box/hold ] || continue
    kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $API_IP \\
        --service-cluster-ip-range $(for_families service_range) --authorization-mode Node,RBAC \\
        --enable-admission-plugins NodeRestriction --allow-privileged \\
        --client-ca-file $PKI/ca.crt \\
        --tls-cert-file $PKI/apiserver.crt --tls-private-key-file $PKI/apiserver.key \\
        --service-account-issuer https://kubernetes.default.svc.cluster.local \\
        --service-account-key-file $PKI/sa.pub --service-account-signing-key-file $PKI/sa.key \\
        --kubelet-client-certificate $PKI/admin.crt --kubelet-client-key $PKI/admin.key \\
        --kubelet-certificate-authority $PKI/ca.crt --kubelet-preferred-address-types InternalIP &
    echo \$! >$box/apiserver.pid
    wait \$!
done &>/var/log/apiserver.log &
until kubectl --kubeconfig $PKI/admin.kubeconfig get --raw /readyz &>/dev/null; do sleep 0.5; done
kube-controller-manager --kubeconfig $PKI/controller-manager.kubeconfig --leader-elect=false \\
    --secure-port 0 --use-service-account-credentials --root-ca-file $PKI/ca.crt \\
    --service-account-private-key-file $PKI/sa.key --flex-volume-plugin-dir /var/lib/flex \\
    &>/var/log/controller-manager.log &
if (($NODES > 0)); then
    kube-scheduler --kubeconfig $PKI/scheduler.kubeconfig --leader-elect=false --secure-port 0 \\
        &>/var/log/scheduler.log &
    coredns -conf $box/Corefile &>/var/log/coredns.log &
fi
touch $box/api-ready
wait
END
    touch "$box/go"
}
