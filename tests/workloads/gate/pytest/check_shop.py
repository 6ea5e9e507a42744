"""Five steps of equal cost. The one that SLOW names does 30% more work."""

import os

import pytest


def parse(rounds):
    total = 0
    for i in range(rounds):
        total = (total * 31 + i) % 1000003
    return total


def price(rounds):
    total = 0
    for i in range(rounds):
        total = (total * 37 + i) % 1000003
    return total


def tax(rounds):
    total = 0
    for i in range(rounds):
        total = (total * 41 + i) % 1000003
    return total


def render(rounds):
    total = 0
    for i in range(rounds):
        total = (total * 43 + i) % 1000003
    return total


def sign(rounds):
    total = 0
    for i in range(rounds):
        total = (total * 47 + i) % 1000003
    return total


@pytest.mark.parametrize("order", range(50))
def test_order(order):
    for step in (parse, price, tax, render, sign):
        assert step(130_000 if step.__name__ == os.environ.get("SLOW") else 100_000) >= 0
