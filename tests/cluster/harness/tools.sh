#!/bin/bash
# Installs Kubernetes, etcd, CoreDNS and Helm 3 and 4 from conda-forge into a cache, once.
set -euo pipefail
. "$(dirname "$0")/env.sh"
mkdir -p "$TOOLS"
exec 9>"$TOOLS/lock"
flock 9

# provide FOLDER PACKAGE...
provide() {
    local folder=$TOOLS/$1 packages=${*:2}
    [[ $(cat "$folder/packages" 2>/dev/null) != "$packages" ]] || return 0
    rm -rf "$folder"
    micromamba create -qy -p "$folder" --override-channels -c conda-forge "${@:2}"
    echo "$packages" >"$folder/packages"
}

provide kubernetes kubernetes-{server,node,client}=1.34.3 kubernetes-helm=3.19 etcd=3.4
provide coredns coredns=1.8.4
provide helm4 kubernetes-helm=4.2
