"""Usage: check_links.py ROOT

Checks that each link in a Markdown page leads to a file and a heading, that each path into the docs
folder in any other file does too, and that something links to each page of that folder.
"""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

SKIPPED_FOLDERS = {".git", "build", "node_modules", "__pycache__"}
FENCED = re.compile(r"^ *```.*?^ *```", re.S | re.M)
LINK = re.compile(r"\]\((?!\w+:)([^)\s]+)\)")
MENTION = re.compile(r"(?<![\w/.-])docs/[\w/-]+\.\w+(?:#[\w-]+)?")


def files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - SKIPPED_FOLDERS)
        yield from (path for name in sorted(names) if (path := Path(folder, name)).is_file())


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


@cache
def anchors(page: Path) -> set[str]:
    """As GitHub names them: a repeated heading gets a number."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{name}-{i}" if i else name for name, count in counts.items() for i in range(count)}


def references(root: Path, path: Path) -> Iterator[tuple[str, Path]]:
    """Each reference as it is written, with the file that it names."""
    if path.suffix == ".md":
        for link in LINK.findall(prose(path)):
            name = link.partition("#")[0]
            yield link, path.parent / name if name else path
    for mention in MENTION.findall(path.read_text(errors="replace")):
        yield mention, root / mention.partition("#")[0]


def problems(root: Path) -> Iterator[str]:
    linked = set()
    for path in files(root):
        for text, target in references(root, path):
            anchor = text.partition("#")[2]
            if not target.exists():
                yield f"{path.relative_to(root)}: {text}: no such file"
            elif anchor and anchor not in anchors(target):
                yield f"{path.relative_to(root)}: {text}: no such heading"
            if path.suffix == ".md" and target != path:
                linked.add(target.resolve())
    for page in sorted(set((root / "docs").rglob("*.md")) - linked):
        yield f"{page.relative_to(root)}: no page links to it"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit("\n".join(dict.fromkeys(problems(Path(sys.argv[1]).resolve()))) or None)
