"""What RuntimeDefault means to each runtime, for a container with some capabilities."""

import json
import tempfile
from pathlib import Path

from support.programs import BUILD, run, wait_for
from support.recording import started

from nodes.pods import Json

CRIO_SOURCE = BUILD / "nodes/seccomp.json"
UNWANTED_PLUGINS = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]


def of_containerd(capabilities: list[str], architecture: str) -> Json:
    """Asks one that is started for this. The two architectures differ in no call that is used."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config").write_text(f"version = 2\ndisabled_plugins = {UNWANTED_PLUGINS}\n")
        places = [f"--{each}={folder / each}" for each in ("config", "root", "state", "address")]
        with started("containerd", *places, "--log-level=fatal"):
            wait_for((folder / "address").exists, "containerd")
            ctr = ["ctr", places[-1], "--connect-timeout=120s", "containers"]
            added = [f"--cap-add={each}" for each in capabilities]
            options = ["--seccomp", "--cap-drop=CAP_SYS_CHROOT", *added, "--rootfs"]
            run(*ctr, "create", *options, folder, "example", "true")
            spec = json.loads(run(*ctr, "info", "--spec", "example").stdout)
    return spec["linux"]["seccomp"] | {"architectures": []}


def of_crio(capabilities: list[str], architecture: str) -> Json:
    """A rule needs all that it includes, and none of what it excludes."""
    source, held = json.loads(CRIO_SOURCE.read_text()), set(capabilities)

    def applies(rule: Json) -> bool:
        includes, excludes = rule["includes"], rule["excludes"]
        return (
            held >= set(includes.get("caps", []))
            and not held & set(excludes.get("caps", []))
            and architecture in includes.get("arches", [architecture])
        )

    kept = ("names", "action", "errnoRet", "args")
    rules = filter(applies, source["syscalls"])
    return {
        "defaultAction": source["defaultAction"],
        "defaultErrnoRet": source["defaultErrnoRet"],
        "syscalls": [{key: rule[key] for key in kept if rule.get(key)} for rule in rules],
    }


PROFILES = {"containerd": of_containerd, "cri-o": of_crio}
