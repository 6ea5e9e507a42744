#!/bin/bash
# PID 1 of one sandbox: the control plane or a node. up.sh starts it in new PID, mount, network, UTS
# and IPC namespaces. It adds a cgroup namespace and a minimal root, then runs $STATE/NAME/start.sh.
set -euo pipefail
. "$(dirname "$0")/env.sh"
name=$1 box=$STATE/$1 root=$STATE/$1/root

if [[ ${2:-} != inner ]]; then
    read -r pid _ </proc/self/stat # still the outer /proc, so the outer PID
    for top in $(cgroup_mounts); do echo 0 >"$top/$CGROUP/$name/cgroup.procs"; done
    echo "$pid" >"$box/pid"
    exec unshare --cgroup "$0" "$name" inner
fi

make_root() {
    mkdir -p "$root" "$box"/var/{lib,log}
    mount -t tmpfs -o mode=755 root "$root"
    cd "$root"
    mkdir -p usr etc/alternatives dev/{pts,shm} proc sys run tmp var old
    ln -s usr/{bin,sbin,lib,lib64} .
    ln -s /run "$box/var/run"
    mount --bind -o ro /usr usr
    mount --bind -o ro /etc/alternatives etc/alternatives
    mount --bind "$box/var" var
    mkdir -p ".$TOOLS" ".$STATE"
    mount --bind -o ro "$TOOLS" ".$TOOLS"
    mount --bind "$STATE" ".$STATE"

    cp /etc/{ld.so.cache,os-release,protocols} etc/
    echo 'root:x:0:0::/:/bin/sh' >etc/passwd
    echo 'root:x:0:' >etc/group
    echo "127.0.0.1 localhost $name" >etc/hosts
    : >etc/resolv.conf
    tr -d - </proc/sys/kernel/random/uuid >etc/machine-id

    cp -a /dev/{null,zero,full,random,urandom,tty} dev/
    cp -a /dev/null dev/kmsg # kubelet must be able to open it
    ln -s pts/ptmx dev/ptmx
    ln -s /proc/self/fd dev/fd
    mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
    mount -t proc proc proc
    mount -t sysfs -o ro sysfs sys
}

# The host's hierarchies again, but rooted at this sandbox's cgroup.
mount_cgroups() {
    local target type options
    if is_pure_v2 || [[ $CGROUP_VIEW == v2 ]]; then
        # Mounting sets the hierarchy's options only from the first cgroup namespace.
        mount -t cgroup2 cgroup2 sys/fs/cgroup
        return
    fi
    mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
    findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | grep ^/sys/fs/cgroup/ |
        while read -r target type options; do
            mkdir ".$target"
            mount -t "$type" -o "$options" "$type" ".$target"
        done
    find /sys/fs/cgroup -maxdepth 1 -type l -exec cp -a -t sys/fs/cgroup {} +
}

# These sysctls are global. Make them read-only, and show kubelet its values in ordinary files.
shield_sysctls() {
    local folder pair key
    for folder in vm kernel fs; do mount --bind -o ro "proc/sys/$folder" "proc/sys/$folder"; done
    for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        key=${pair%=*}
        echo "${pair#*=}" >"run/${key##*/}"
        mount --bind "run/${key##*/}" "proc/sys/$key"
    done
}

hostname "$name"
make_root
mount_cgroups
shield_sysctls
pivot_root . old
cd /
umount -l /old
mount --make-rshared / # for mountPropagation; it has no peers outside

if is_pure_v2; then # a group that hands out controllers may hold no process
    mkdir /sys/fs/cgroup/init
    echo 0 >/sys/fs/cgroup/init/cgroup.procs
fi
make_cgroup kubelet

ip link set lo up
touch "$box/ready"
until [[ -e $box/go ]]; do sleep 0.05; done # up.sh is wiring the network
exec bash "$box/start.sh"
