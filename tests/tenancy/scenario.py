"""A careless tenant beside a quiet one. The seed decides what it does at the same time."""

import random
from concurrent.futures import ThreadPoolExecutor

from tenancy.careless import MAX_SERIES, RETENTION_MIB, Careless

HANDS = 3


def flags_for(server, scale):
    cap = [] if server else ["--retention-size", f"{int(RETENTION_MIB * scale)}Mi"]
    return ["--max-series", int(MAX_SERIES * scale**2), *cap]


def misbehave(careless: Careless, seed):
    rng = random.Random(seed)
    acts = [
        (act, random.Random(rng.random())) for act in rng.sample(Careless.ACTS, len(Careless.ACTS))
    ]
    with ThreadPoolExecutor(HANDS) as pool:
        for act in [pool.submit(act, careless, own) for act, own in acts]:
            act.result()
    careless.check_totals_are_kept()
    if careless.site.collector.data_dir:
        careless.fill_the_disk(rng)


def beside(quiet, action):
    """Runs the action while the quiet tenant goes on with its rounds."""
    quiet.done.clear()
    with ThreadPoolExecutor(1) as pool:
        rounds = pool.submit(quiet.run)
        try:
            action()
        finally:
            quiet.done.set()
        rounds.result()
