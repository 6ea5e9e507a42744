"""Spends 70% of its time in heavy and 30% in light, until it is killed: split.py cpu|wall

With cpu it computes, and with wall it sleeps. It prints a line once it has started."""

import sys
import time


def compute(units):
    sum(range(units * 20))


def sleep(units):
    time.sleep(units / 1e6)


def heavy(spend, unit):
    spend(7 * unit)


def light(spend, unit):
    spend(3 * unit)


def main(spend):
    """Rounds vary in length, so that they cannot keep step with a sampling timer."""
    print("started", flush=True)
    for serial in range(10**12):
        unit = 5000 + serial * 2654435761 % 10000
        heavy(spend, unit)
        light(spend, unit)


main({"cpu": compute, "wall": sleep}[sys.argv[1]])
