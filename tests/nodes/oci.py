"""Turns a pod's spec into runc's, as the kubelet and a runtime do between them."""

from dataclasses import dataclass

from nodes import seccomp
from nodes.pods import Json

IMAGE_USER = 65532
MASKED = ["/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"]
READ_ONLY = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]
MOUNTS = [
    {"destination": "/proc", "type": "proc", "source": "proc"},
    {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
    {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
    {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": ["ro"]},
    {"destination": "/etc/hosts", "source": "/etc/hosts", "options": ["bind", "ro"]},
]
# A setting that the chart gains must be translated here too, or the tests would run without it.
UNDERSTOOD = {
    *("runAsUser", "runAsGroup", "runAsNonRoot", "fsGroup", "fsGroupChangePolicy", "capabilities"),
    *("allowPrivilegeEscalation", "readOnlyRootFilesystem", "seccompProfile", "appArmorProfile"),
    "seLinuxOptions",
}


@dataclass(frozen=True)
class Runtime:
    name: str = "containerd"  # or "cri-o"
    security_module: str = "apparmor"  # or "selinux", or none
    architecture: str = "amd64"


def memory_limit(container: Json) -> int:
    text = container.get("resources", {}).get("limits", {}).get("memory", "64Mi")
    return int(text[:-2]) << {"Mi": 20, "Gi": 30}[text[-2:]]


def mounts(pod: Json, container: Json) -> list[Json]:
    volumes = {each["name"]: each for each in pod.get("volumes", [])}

    def source(volume: Json) -> str:
        if "emptyDir" in volume:
            return f"volumes/{volume['name']}"
        return volume["hostPath"]["path"] if "hostPath" in volume else "/run/projected"

    return MOUNTS + [
        {
            "destination": each["mountPath"],
            "source": source(volumes[each["name"]]),
            "options": ["rbind", "rprivate", "ro" if each.get("readOnly") else "rw"],
        }
        for each in container.get("volumeMounts", [])
    ]


def security_label(context: Json, runtime: Runtime) -> Json:
    if runtime.security_module == "selinux":
        kind = context.get("seLinuxOptions", {}).get("type", "container_t")
        return {"selinuxLabel": f"system_u:system_r:{kind}:s0"}
    confined = context.get("appArmorProfile") != {"type": "Unconfined"}
    return {"apparmorProfile": "runtime-default"} if runtime.security_module and confined else {}


def translate(pod: Json, runtime: Runtime, node: str, cgroup: str) -> Json:
    """The container shares the node's network, which has no device."""
    (container,) = pod["containers"]
    context = pod.get("securityContext", {}) | container["securityContext"]
    assert set(context) <= UNDERSTOOD and context["capabilities"]["drop"] == ["ALL"]
    capabilities = [f"CAP_{each}" for each in context["capabilities"].get("add", [])]
    words = [
        word.replace("$(NODE_NAME)", node).replace("$(MEMORY_LIMIT)", str(memory_limit(container)))
        for word in container["command"] + container.get("args", [])
    ]
    namespaces = ["mount", "ipc", "uts", "cgroup", *([] if pod.get("hostPID") else ["pid"])]
    linux = {
        "namespaces": [{"type": each} for each in namespaces],
        "cgroupsPath": cgroup,
        "resources": {"memory": {"limit": memory_limit(container)}},
        "maskedPaths": MASKED,
        "readonlyPaths": READ_ONLY,
    }
    if context.get("seccompProfile") == {"type": "RuntimeDefault"}:
        linux["seccomp"] = seccomp.PROFILES[runtime.name](capabilities, runtime.architecture)
    process = {
        "args": words,
        "env": ["PATH=/usr/local/bin"],
        "cwd": "/",
        "user": {"uid": context.get("runAsUser", IMAGE_USER), "gid": context.get("runAsGroup", 0)},
        "capabilities": dict.fromkeys(["bounding", "effective", "permitted"], capabilities),
        "noNewPrivileges": context.get("allowPrivilegeEscalation") is False,
        **security_label(context, runtime),
    }
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": context.get("readOnlyRootFilesystem", False)},
        "process": process,
        "mounts": mounts(pod, container),
        "linux": linux,
    }
