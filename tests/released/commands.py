"""The release's documented commands that need no cluster, and its daemons' flags."""

import csv
import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

from support.collector import Collector
from support.fake_agent import SECOND
from support.pprof import pprof_of
from support.programs import BIN, kiln, run

from released.scene import NAMES, Scene

# {range} stands for --from and --to, where an answer depends on the range's length.
QUERIES = """
top -A --by service {range}
top deploy/web -n shop --since 1h
top deployment.apps/web -n=shop --sort total --limit 2
top deploy web -n shop --by line
top deploy/web --by pod {range}
top deploy/web --by thread {range}
top svc/web -c app -l version=v2,zone!=a
top node/spot-1
top ns/shop --type wall
top pod/web-1 --heaviest 10%
top pod/web-1 --max-profiles 6
top sts/db
top '{{service="web", node=~"spot-.*"}}'
top '{{service="web|db", timestamp>"now-1h"}}'
top deploy/web --show parse
top deploy/web --hide parse
top deploy/web --show-from serve
top deploy/web --hide-frames render
top cpu.pb.gz
top heap.pb.gz --type alloc_space
top app.folded
top - --sort total
top deploy/nothing
top --no-such-flag
tree app.folded
tree deploy/web --inverted
tree deploy/web --callers pars
tree deploy/web --callees serve
diff deploy/web -n shop --previous
diff deploy/web --since 1h --base-to now-24h
diff pod/web-1 pod/web-2 --normalize share
diff pod/web-1 pod/web-2 --normalize total
diff before.pb.gz cpu.pb.gz
timeline deploy/web --by pod --step 1m {range}
timeline -A --by service --step 20s {range}
history parse deploy/web --step 1m {range}
history serve deploy/web --self --step 1m {range}
list pod/web-1
labels
labels pod deploy/web
targets
status
version
upload app.folded --label service=batch -n lab
"""
OTHERS = """
flame '{{service="web"}}' --since 30m --out shop.svg
flame cpu.pb.gz --out cpu.svg
flame deploy/web --out web.html
flame deploy/web --inverted --max-nodes 100 --out=a.svg
diff deploy/web --previous --out diff.html
diff deploy/web --previous --out diff.svg
export deploy/web --since 1h --out default.pgo
export deploy/web --format folded
export cpu.pb.gz --out out.folded
export cpu.pb.gz --out out.speedscope.json
export cpu.pb.gz --out out.csv
export app.folded --out out.kiln
export app.folded --out out.pb.gz
top default.pgo -o csv
top out.kiln -o json
top out.pb.gz -o json
top released.kiln -o json
watch deploy/web --window 10m --count 1 -o json
watch deploy/web --window 10m --count 2 --interval 1s -o csv
ci compare base new --threshold 10%
ci compare base new --threshold 10% -o json
ci compare base new --ignore-total --min-share 2% -o markdown --out gate.md
ci compare base base -o json
ci compare before.pb.gz before.pb.gz --fail-undecided
completion kubectl
completion bash
completion zsh
"""
FORMS = ("", " -o json", " -ocsv")
LINES = [line + form for line in QUERIES.strip().splitlines() for form in FORMS]
LINES += OTHERS.strip().splitlines()

COMMANDS = """top ui tree flame watch diff timeline history list labels capture record export upload
targets status why check token version"""
HELPS = [f"kiln {name}" for name in [*COMMANDS.split(), "ci run", "ci compare"]]
HELPS += ["kiln-collector", "kiln-collector migrate", "kiln-agent", "kiln-controller"]


def write_files(folder: Path) -> None:
    def cpu(path: str, parse: float) -> None:
        stacks = {"main;serve;parse": [int(parse * SECOND)], "main;serve;render": [2 * SECOND]}
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(pprof_of(stacks | {"main;gc": [SECOND // 100]}))

    cpu("before.pb.gz", 1)
    cpu("cpu.pb.gz", 3)
    for number in range(5):
        cpu(f"base/{number}.pb.gz", 1 + number / 100)
        cpu(f"new/{number}.pb.gz", 3 + number / 100)
    heap = pprof_of({"main;parse": [4096, 512]}, ["alloc_space/bytes", "inuse_space/bytes"])
    (folder / "heap.pb.gz").write_bytes(heap)
    (folder / "app.folded").write_text("# a comment\nmain;serve;parse 60\nmain;gc_[k] 10\n")


def essence(text: str, form: str) -> Any:
    """What a program may rely on. Of text for people, that is the names in it."""
    if not text:
        return None
    if form.endswith("json"):
        return json.loads(text)
    if form.endswith("csv"):
        # A row may gain columns, at its end.
        return [
            {str(place): cell for place, cell in enumerate(row)}
            for row in csv.reader(text.splitlines())
        ]
    if form.endswith("folded"):
        return sorted(text.splitlines())
    return {name: True for name in NAMES if re.search(rf"\b{name}\b", text)}


def outcome(line: str, scene: Scene, collector: Collector, folder: Path) -> Any:
    words = shlex.split(line.format(range=f"--from {scene.start} --to {scene.end}"))
    environment = {**os.environ, "KILN_COLLECTOR": collector.url, "TZ": "UTC"}
    given = (folder / "app.folded").read_text()
    result = kiln(*words, status=None, cwd=folder, env=environment, input=given)
    found = {"status": result.returncode, "output": essence(result.stdout, words[-1])}
    if name := re.search(r"--out[ =](\S+)", line):
        content = (folder / name[1]).read_bytes()
        is_binary = name[1].endswith((".pgo", ".gz", ".kiln"))
        found["file"] = bool(content) if is_binary else essence(content.decode(), name[1])
    return scene.timeless(found)


def flags(command: str) -> dict[str, bool]:
    """Each flag that the help lists, and whether it takes a value."""
    program, *words = command.split()
    text = run(BIN / program, *words, "--help").stdout
    listed = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)(=| (?=\S))?", text, re.MULTILINE)
    return {name: bool(value) for *names, value in listed for name in names if name}
