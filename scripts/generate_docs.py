"""Usage: generate_docs.py [--check] PROGRAM_FOLDER PAGE_FOLDER

Writes the reference pages that have a source: the programs' --help, the comments in the chart's
values, and the calls that write metrics. With --check it writes nothing, and fails if one is stale.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DAEMONS = ["kiln-agent", "kiln-collector", "kiln-controller"]
METRIC_FOLDERS = {
    "agent": "The agent",
    "collector": "The collector",
    "controller": "The controller",
    "lib": "The process and its HTTP server",
}
METRIC_CALL = re.compile(r"\bmetrics_(counter|gauge|family)\(")
METRIC_ARGUMENTS = re.compile(r'\w+,\s*("\w+"|\w+),\s*(?:"(counter|gauge)",\s*)?((?:"[^"]*"\s*)+)')


def page(title: str, source: str, introduction: str, parts: list[str]) -> str:
    notice = f"<!-- `make docs` writes this page from {source}. -->"
    return "\n\n".join([notice, f"# {title}", introduction, *parts]) + "\n"


def escaped(text: str) -> str:
    """Plain text as Markdown. What is between backticks stays code."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"[*<]", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts)


def table(heading: list[str], rows: list[list[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def fenced(*blocks: str) -> str:
    return "```text\n" + "\n\n".join(blocks) + "\n```"


def help_blocks(program: Path, *words: str) -> list[str]:
    environment = {**os.environ, "LC_ALL": "C.UTF-8"}
    text = subprocess.check_output([program, *words, "--help"], env=environment, encoding="utf-8")
    return text.strip().split("\n\n")


def is_flag_group(block: str) -> bool:
    return bool(re.match(r".*:\n +-", block))


def commands_page(programs: Path) -> str:
    plugin = programs / "kiln"
    names = re.findall(r"^  (\w+(?: \w+)?)  +[A-Z]", "\n".join(help_blocks(plugin)), re.M)
    helps = {name: help_blocks(plugin, *name.split()) for name in names}
    uses = Counter(block for blocks in helps.values() for block in blocks if is_flag_group(block))
    shared: dict[str, str] = {}
    for block, count in uses.most_common():
        title = re.match(r"\w+", block)[0]
        if count > 2 and title != "Flags" and title not in shared.values():
            shared[block] = title

    parts = [" · ".join(f"[`{name}`](#{name.replace(' ', '-')})" for name in names)]
    for name, (summary, *blocks) in helps.items():
        parts += [f"## {name}", escaped(summary), fenced(*(b for b in blocks if b not in shared))]
        if groups := [f"[{shared[b]}](#{shared[b].lower()})" for b in blocks if b in shared]:
            parts.append(f"More flags: {', '.join(groups)}.")
    parts.append("## Flags that commands share")
    for block, title in shared.items():
        parts += [f"### {title}", fenced(block)]
    introduction = (
        "`kiln` and `kubectl kiln` are one program. [Using the plugin](cli.md) explains sources,\n"
        "times and output."
    )
    return page("The plugin's commands", "the plugin's --help", introduction, parts)


def flags_page(programs: Path) -> str:
    parts = []
    for daemon in DAEMONS:
        blocks = help_blocks(programs / daemon)
        flags = next(block for block in blocks if block.startswith("Application Options:"))
        rows = [re.split(r"  +", line.strip(), maxsplit=1) for line in flags.splitlines()[1:]]
        parts += [f"## {daemon}", fenced(*(b for b in blocks if not is_flag_group(b)))]
        parts.append("\n".join(f"- `{flag}`: {escaped(meaning)}" for flag, meaning in rows))
    introduction = (
        "The chart sets these from [its values](chart-values.md); `extraArgs` adds others.\n"
        "Defaults are in brackets. The plugin's flags are with [its commands](commands.md)."
    )
    return page("The daemons' flags", "each daemon's --help", introduction, parts)


def chart_values(text: str) -> Iterator[tuple[str, str, str]]:
    """Each key's path, its default or "" for a group, and the comment above it."""
    path: list[str] = []
    comment: list[str] = []
    for line in text.splitlines():
        if line.lstrip().startswith("#"):
            comment.append(line.strip("# "))
        elif key := re.fullmatch(r"((?:  )*)(\w+):(?: (.+))?", line):
            path[len(key[1]) // 2 :] = [key[2]]
            yield ".".join(path), key[3] or "", " ".join(comment)
            comment = []
        elif line:
            sys.exit(f"error: values.yaml: write each value on its key's line: {line.strip()}")


def values_page(text: str) -> str:
    sections: dict[str, tuple[str, list[list[str]]]] = {"General": ("", [])}
    described = set()
    for name, default, comment in chart_values(text):
        group, _, rest = name.partition(".")
        if not rest and not default:
            sections[group] = (comment, [])
            continue
        if comment:
            described.add(name)
        elif not default:
            continue
        elif group in ("controller", "collector") and f"agent.{rest}" in described:
            comment = f"As `agent.{rest}`."
        else:
            sys.exit(f"error: values.yaml: {name} needs a comment on the line above it")
        row = [f"`{name}`", default and f"`{default}`", escaped(comment)]
        sections[group if rest else "General"][1].append(row)

    parts = []
    for title, (comment, rows) in sections.items():
        parts += [f"## {title}", escaped(comment), table(["Value", "Default", "Meaning"], rows)]
    introduction = "Helm refuses an unknown or ill-formed value when you [install](../install.md)."
    return page("Chart values", "charts/kiln/values.yaml", introduction, [p for p in parts if p])


def metrics_in(path: Path) -> Iterator[list[str]]:
    """A name is a literal, or a variable that was set to one. Its label follows it in a call."""
    text = path.read_text()
    for call in METRIC_CALL.finditer(text):
        unreadable = f"error: {path}: give {call[0]}) a literal name and help, for the docs"
        if not (arguments := METRIC_ARGUMENTS.match(text, call.end())):
            sys.exit(unreadable)
        token, kind, literals = arguments.groups()
        assigned = re.findall(rf'\b{token}(?:\[\])? = ("\w+");', text[: call.start()])
        name = assigned[-1] if assigned else token
        if not name.startswith('"'):
            sys.exit(unreadable)
        label = kind and re.search(rf'\(\w+,\s*{token},\s*"(\w+)",', text[arguments.end() :])
        name = name.strip('"') + (f"{{{label[1]}}}" if label else "")
        yield [f"`{name}`", kind or call[1], escaped("".join(re.findall('"(.*?)"', literals)))]


def metrics_page(root: Path) -> str:
    parts = []
    for folder, title in METRIC_FOLDERS.items():
        sources = set((root / folder).rglob("*.c")) - {root / "lib/base/metrics.c"}
        rows = sorted(row for source in sources for row in metrics_in(source))
        parts += [f"## {title}", table(["Metric", "Type", "Meaning"], rows)]
    introduction = (
        "Each daemon serves `/metrics` in Prometheus' format, with no token. Only the collector\n"
        "has `kiln_http_*`. [Diagnostics](diagnostics.md) explains the values of `reason`."
    )
    return page("Metrics", "the calls of lib/base/metrics.h", introduction, parts)


def main(arguments: list[str]) -> None:
    check = arguments[:1] == ["--check"]
    if len(arguments) != 2 + check:
        sys.exit(__doc__)
    programs, folder = map(Path, arguments[check:])
    pages = {
        folder / "commands.md": commands_page(programs),
        folder / "flags.md": flags_page(programs),
        folder / "chart-values.md": values_page((ROOT / "charts/kiln/values.yaml").read_text()),
        folder / "metrics.md": metrics_page(ROOT),
    }
    stale = [path for path, text in pages.items() if not path.exists() or path.read_text() != text]
    if check and stale:
        sys.exit(f"error: out of date: {', '.join(map(str, stale))}\nhint: make docs")
    for path in stale:
        path.write_text(pages[path])


if __name__ == "__main__":
    main(sys.argv[1:])
