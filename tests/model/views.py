"""Turns each form of a merge back into folded stacks and their values."""

import gzip
import json
from collections import Counter

from support.fake_agent import message_classes

from model.report import same
from model.truth import ANON


def from_flamegraph(answer):
    nodes, paths, stacks = answer["nodes"], [[]], Counter()
    for parent, frame in list(zip(nodes["parent"], nodes["frame"], strict=True))[1:]:
        paths.append([*paths[parent], answer["frames"][frame]["name"]])
    for path, value in zip(paths, nodes["self"], strict=True):
        stacks[";".join(path)] += value
    return +stacks


def from_tree(answer):
    stacks = Counter()

    def visit(node, path):
        children = node.get("children", [])
        same("a node's total", node["self"] + sum(c["total"] for c in children), node["total"])
        stacks[";".join(path)] += node["self"]
        for child in children:
            visit(child, [*path, child["name"]])

    visit(answer["root"], [])
    return +stacks


def from_folded(file):
    stacks = Counter()
    for line in file.decode().splitlines():
        stack, _, value = line.rpartition(" ")
        stacks[stack.replace("_[j]", "")] += int(value)
    return +stacks


def from_pprof(file):
    profile = message_classes("proto/pprof.proto")["pprof.Profile"]()
    profile.ParseFromString(gzip.decompress(file))
    names = {each.id: profile.strings[each.name].decode() for each in profile.functions}
    frames = {
        each.id: names[each.lines[0].function_id] if each.lines else ANON
        for each in profile.locations
    }
    stacks = Counter()
    for sample in profile.samples:
        stacks[";".join(frames[each] for each in reversed(sample.location_ids))] += sample.values[
            -1
        ]
    return +stacks


def from_speedscope(file):
    document, stacks = json.loads(file), Counter()
    names = [frame["name"] for frame in document["shared"]["frames"]]
    for profile in document["profiles"]:
        for frames, value in zip(profile["samples"], profile["weights"], strict=True):
            stacks[";".join(names[frame] for frame in frames)] += value
    return +stacks


def from_levels(graph):
    """Pyroscope's flame graph: a box's caller is the one above it that it lies in."""
    stacks, above = Counter(), []
    for level in graph["levels"]:
        numbers, x, boxes = [int(number) for number in level["values"]], 0, []
        for at in range(0, len(numbers), 4):
            gap, total, own, name = numbers[at : at + 4]
            x += gap
            callers = [path for left, right, path in above if left <= x < right]
            path = [*callers[0], graph["names"][name]] if callers else []
            boxes.append((x, x + total, path))
            stacks[";".join(path)] += own
            x += total
        above = boxes
    return +stacks


JSON_VIEWS = {"flamegraph": from_flamegraph, "tree": from_tree}
FILES = {"folded": from_folded, "pprof": from_pprof, "speedscope": from_speedscope}
