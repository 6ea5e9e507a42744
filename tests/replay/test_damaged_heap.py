"""A V8 heap may hold anything, and the walker and the agent must still come to an end."""

import base64
import random
from array import array

import pytest

from replay.fixture import FIXTURES, Player, encoded, read_cases

ROUNDS = 150


def damaged(memory, chance):
    """Some words become other words of the case, extreme numbers, or nearly what they were."""
    parts = {start: array("Q", base64.b64decode(text)) for start, text in memory.items()}
    everything = [word for words in parts.values() for word in words]
    for words in chance.choices([*parts.values()], k=chance.randint(1, 12)):
        for at in chance.choices(range(len(words)), k=4):
            nearly = words[at] ^ 1 << chance.randrange(64)
            extremes = [2**64 - 1, 0x7FFFFFFF << 32, 0x80000000 << 32, 0]
            words[at] = chance.choice([chance.choice(everything), nearly, chance.choice(extremes)])
    return {start: encoded(words.tobytes()) for start, words in parts.items()}


@pytest.mark.parametrize("name", ["node-20-x86_64", "node-24-arm64"])
def test_damage_changes_stacks_and_stops_nothing(name):
    cases = read_cases(FIXTURES / f"{name}.jsonl.xz")
    case = max(cases, key=lambda each: len(each["expected"]["frames"]))
    chance = random.Random(name)
    with Player() as player:
        whole = player.play(case)["frames"]
        results = [
            player.play(case | {"memory": damaged(case["memory"], chance)}) for _ in range(ROUNDS)
        ]
    assert 0 < sum(result["frames"] == whole for result in results) < ROUNDS
