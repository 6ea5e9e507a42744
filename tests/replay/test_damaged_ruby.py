"""A Ruby process's memory is untrusted: whatever it holds, a walk ends and gives a stack."""

import base64
import random
from array import array

import pytest

from replay.fixture import FIXTURES, Player, read_cases


def damaged(memory, generator):
    """Some words become other words, addresses of saved memory, their own address or nonsense."""
    runs = {int(start, 16): array("Q", base64.b64decode(text)) for start, text in memory.items()}
    starts = list(runs)
    for _ in range(generator.choice([3, 20, 200])):
        start, other = generator.choices(starts, k=2)
        index = generator.randrange(len(runs[start]))
        values = [generator.choice(runs[other]), other, start + 8 * index, 2**64 - 1, 0]
        runs[start][index] = generator.choice(values)
    return {f"{start:x}": base64.b64encode(run.tobytes()).decode() for start, run in runs.items()}


@pytest.mark.parametrize("name", ["3.1-x86_64", "3.2-x86_64", "3.4-arm64"])
def test_a_walk_of_damaged_memory_ends(name):
    *_, case = read_cases(FIXTURES / f"ruby-{name}.jsonl.xz")
    generator, stacks = random.Random(1), set()
    with Player() as player:
        for _ in range(60):
            result = player.play(case | {"memory": damaged(case["memory"], generator)})
            assert result["frames"]
            stacks.add(tuple(frame["name"] for frame in result["frames"]))
    assert len(stacks) > 1
