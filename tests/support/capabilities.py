"""Reads the capabilities in /proc/PID/status."""

KEPT = {"BPF", "PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH", "CHECKPOINT_RESTORE", "SYSLOG"}
NAMES = {
    2: "DAC_READ_SEARCH",
    8: "SETPCAP",
    19: "SYS_PTRACE",
    21: "SYS_ADMIN",
    24: "SYS_RESOURCE",
    34: "SYSLOG",
    38: "PERFMON",
    39: "BPF",
    40: "CHECKPOINT_RESTORE",
}


def parse_status(text: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in text.splitlines())
    return {name: value.strip() for name, _, value in pairs}


def held(mask: str) -> set[str]:
    return {NAMES.get(bit, str(bit)) for bit in range(64) if int(mask, 16) >> bit & 1}
