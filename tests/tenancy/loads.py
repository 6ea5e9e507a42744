"""Large pprof files, written byte by byte so that making one takes a second."""

import functools
import gzip
import random
import zlib
from dataclasses import dataclass


def varint(number):
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def number(field, value):
    return varint(field << 3) + varint(value)


def block(field, content):
    return varint(field << 3 | 2) + varint(len(content)) + content


def pprof(names, stacks):
    """`names` maps a location's id to its function. A stack is its ids as varints, leaf first, and
    is worth 1 ns of CPU time."""
    parts = [block(1, number(1, 1) + number(2, 2))]
    parts += [block(6, text) for text in (b"", b"cpu", b"nanoseconds")]
    for place, (key, name) in enumerate(names.items(), 3):
        parts += [
            block(6, name),
            block(5, number(1, key) + number(2, place)),
            block(4, number(1, key) + block(4, number(1, key))),
        ]
    heads = functools.cache(lambda size: block(2, block(1, bytes(size)) + bytes(2))[: -size - 2])
    parts += [heads(len(stack)) + stack + b"\x10\x01" for stack in stacks]
    return b"".join(parts)


@functools.cache
def deep_file(count):
    """Stacks of 120 frames that part at their roots, so each frame is a node of its own. 250,000
    are just under 32 MiB, and under 1 MiB once gzipped."""
    tail = bytes(range(1, 118))
    stacks = (
        tail + bytes([n % 100 + 1, n // 100 % 100 + 1, n // 10_000 + 1]) for n in range(count)
    )
    return gzip.compress(pprof({key: b"f%d" % key for key in range(1, 128)}, stacks), 6)


@dataclass
class JavaLike:
    """Distinct stacks of up to 120 long names, each of which branches off an earlier one."""

    names: dict
    stacks: list

    @functools.cached_property
    def file(self):
        return gzip.compress(pprof(self.names, self.stacks), 1)

    @functools.cached_property
    def nodes(self):
        """Of the call tree, with its root: what each stack adds to the one before it in order."""
        paths = sorted(stack[::-1] for stack in self.stacks)
        count, last = 1, b""
        for path in paths:
            size = min(len(path), len(last))
            difference = int.from_bytes(path[:size]) ^ int.from_bytes(last[:size])
            shared = size - (difference.bit_length() + 7) // 8
            count += len(path) // 2 - shared // 2
            last = path
        return count

    @functools.cached_property
    def checksum(self):
        """The sum of the CRC-32 of each folded line."""
        by_bytes = {int.from_bytes(varint(key), "little"): name for key, name in self.names.items()}
        lines = (map(by_bytes.get, memoryview(stack).cast("H")[::-1]) for stack in self.stacks)
        return sum(zlib.crc32(b";".join(line) + b" 1") for line in lines)


@functools.cache
def java_like(count, seed=1):
    rng = random.Random(seed)
    pattern = b"org.example.platform.module%d.internal.RequestDispatcherImpl%d.handleInvocation"
    names = {key: pattern % (key % 97, key) for key in range(128, 16384)}  # ids of two bytes
    ids = [varint(key) for key in names]
    stacks = []
    for _ in range(count):
        trunk = rng.choice(stacks)[-2 * rng.randint(40, 95) :] if stacks else b""
        stacks.append(b"".join(rng.choices(ids, k=25)) + trunk)
    return JavaLike(names, stacks)


def fresh_names(rng, size):
    """Folded stacks of about this size, with names that never repeat and do not compress."""
    return b"".join(b"main;f%s 1\n" % rng.randbytes(60).hex().encode() for _ in range(size // 128))
