"""What binutils and Go say about a binary, to compare the symbolizer with."""

import re

from support.programs import run
from support.symbol_probe import Rule

REGISTERS = {"rsp": "sp", "rbp": "fp", "sp": "sp", "x29": "fp"}
ARM_LINK = 30


def saved_at(cell):
    return int(cell[1:]) if cell.startswith("c") else 0


def readelf_rule(row, link):
    """None for a row that needs more than the stack and frame pointers."""
    cfa = re.fullmatch(r"(\w+)\+(\d+)", row["CFA"])
    ra = row.get("ra", "u")
    if not cfa or cfa[1] not in REGISTERS or not (ra == "u" or ra.startswith("c")):
        return None
    if ra == "u" and cfa[1].startswith("r"):
        return Rule("end")
    if ra == "u" and link != ARM_LINK:
        return Rule("sp_linked", int(cfa[2]), register=link)
    fp = saved_at(row.get("rbp") or row.get("x29", "u"))
    return Rule(REGISTERS[cfa[1]], int(cfa[2]), fp, saved_at(ra))


def readelf_rows(path):
    """The address and rule of each row of each function."""
    listing = run("readelf", "--debug-dump=frames-interp,no-follow-links", path).stdout
    links = dict(re.findall(r"^(\w+) .* CIE .* ra=(\d+)", listing, re.M))
    for block in listing.split("\n\n"):
        title, *lines = re.sub(r" \(\w+\)", "", block.strip()).split("\n")
        extent = re.search(r" FDE cie=(\w+) pc=\w+\.\.(\w+)", title)
        if not extent or not lines:
            continue
        columns = lines[0].split()
        rows = {
            int(line[:16], 16): dict(zip(columns, line.split(), strict=True)) for line in lines[1:]
        }
        for address, row in rows.items():
            if address < int(extent[2], 16) and (rule := readelf_rule(row, int(links[extent[1]]))):
                yield address, rule


def llvm_frames(path, addresses):
    """For each address, the (file name, line) of its frames, outermost first."""
    text = "".join(f"{address:#x}\n" for address in addresses)
    listing = run("llvm-symbolizer", f"--obj={path}", "--basenames", "-f=none", input=text).stdout
    return [
        [(file, int(line)) for file, line in reversed(re.findall(r"(.+):(\d+):\d+", block))]
        for block in listing.strip().split("\n\n")
    ]
