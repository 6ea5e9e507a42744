"""A JVM and Node.js in one pod, as another user and in their own PID and mount namespaces."""

import re
import shutil
from pathlib import Path

from cluster.harness import workloads
from cluster.harness.images import DEBIAN
from sampler.java import CLASSES, java
from support.programs import ROOT, run, wait_for

SCRIPT = ROOT / "tests/workloads/node/shapes.js"


def copy_runtimes(folder):
    """With the libraries that they need, other than the image's own glibc."""
    node = Path(shutil.which("node"))
    jdk = java(21).parent.parent
    (folder / "lib").mkdir(parents=True)
    run("cp", "-rL", "--parents", "bin/java", "conf", "lib/jvm.cfg", "lib/modules", folder, cwd=jdk)
    libraries = [*jdk.glob("lib/*.so"), *jdk.glob("lib/server/*")]
    run("cp", "-L", "--parents", *(path.relative_to(jdk) for path in libraries), folder, cwd=jdk)
    shutil.copytree(CLASSES, folder / "classes")
    shutil.copy(node, folder / "bin")
    needed = run("ldd", node, jdk / "lib/server/libjvm.so", jdk / "lib/libzip.so").stdout
    for path in map(Path, re.findall(r"=> (/\S+)", needed)):
        if not re.match(r"lib(c|m|dl|rt|pthread)\.so", path.name):
            shutil.copy(path, folder / "lib")


def container(name, *command, **fields):
    options = "--perf-basic-prof --interpreted-frames-native-stack"
    return {
        "name": name,
        "image": DEBIAN,
        "command": list(command),
        "workingDir": "/tmp",
        "env": [
            {"name": "LD_LIBRARY_PATH", "value": "/runtimes/lib"},
            {"name": "NODE_OPTIONS", "value": options},
        ],
        "volumeMounts": [
            {"name": "runtimes", "mountPath": "/runtimes", "readOnly": True},
            # Debian's Node keeps some of its own JavaScript there.
            {"name": "share", "mountPath": "/usr/share", "readOnly": True},
        ],
        **fields,
    }


def test_java_and_javascript_have_whole_stacks_in_a_pod(cluster, tmp_path):
    stacks = {
        "java": r"(?m)^(?!\[truncated]).*;JavaCalls::call_helper;Shapes\.main;Shapes\.chain;",
        "node": r"(?m)^(?!\[truncated]).*node::Start.*;processImmediate;.*(turn|early)",
    }
    jvm = ["/runtimes/bin/java", "-Xmx64m", "-cp", "/runtimes/classes", "Shapes", "chain"]
    with workloads.namespace(cluster, "runtimes") as namespace:
        copy_runtimes(folder := cluster.state / namespace)
        containers = [
            container("java", *jvm),
            container("node", "/runtimes/bin/node", "-e", SCRIPT.read_text(), stdin=True),
        ]
        volumes = [
            {"name": "runtimes", "hostPath": {"path": str(folder)}},
            {"name": "share", "hostPath": {"path": "/usr/share"}},
        ]
        cluster.apply(workloads.pod(namespace, "both", *containers, volumes=volumes))

        def has_stack(name):
            path = tmp_path / f"{name}.folded"
            source = ["pod/both", "-n", namespace, "-c", name]
            cluster.kiln("export", *source, f"--out={path}", status=None)
            return path.exists() and re.search(stacks[name], path.read_text())

        for name in stacks:
            wait_for(lambda name=name: has_stack(name), f"a whole stack of {name}", 120, interval=1)
