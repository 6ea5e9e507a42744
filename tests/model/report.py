"""Compares answers with what was expected, and gathers the disagreements of a whole run."""

import contextlib
from collections import defaultdict

EXAMPLES = 3
FLOAT_ERROR = 1e-9


class Disagreement(AssertionError):
    def __init__(self, what, expected, got, where=""):
        super().__init__(f"{what} {where}\n    expected {expected}\n    got      {got}")
        self.what = what


def same(what, expected, got, where=""):
    if expected != got:
        raise Disagreement(what, expected, got, where)


def holds(what, condition, expected, got):
    if not condition:
        raise Disagreement(what, expected, got)


def is_near(expected, got, slack):
    if expected is None or got is None:
        return expected is got
    return abs(expected - got) <= slack + FLOAT_ERROR * abs(expected)


def near(what, expected, got, slack, where=""):
    if not is_near(expected, got, slack):
        raise Disagreement(what, f"{expected} ± {slack:.3g}", got, where)


def all_near(what, expected, got, slack):
    """Two mappings, in which a missing key stands for 0. `slack` may be a mapping too."""
    for key in sorted({*expected, *got}):
        allowed = slack.get(key, 0) if isinstance(slack, dict) else slack
        near(what, expected.get(key, 0), got.get(key, 0), allowed, f"of {key}")


class Report:
    """One fault shows in many answers, so disagreements are counted by kind."""

    def __init__(self):
        self.checks = 0
        self.found = defaultdict(list)

    @contextlib.contextmanager
    def checking(self, name, context, client):
        """`client.asked` lists the requests that were made meanwhile."""
        self.checks += 1
        client.asked.clear()
        try:
            yield
        except Disagreement as error:
            requests = "".join(f"\n    {request}" for request in client.asked)
            self.found[f"{name}: {error.what}"].append(f"  {context}{requests}\n    {error}")
        except Exception as error:
            error.add_note("\n".join([context, *client.asked]))
            raise

    def __str__(self):
        count = sum(map(len, self.found.values()))
        lines = [f"{count} of {self.checks} checks disagree"]
        for kind, examples in sorted(self.found.items()):
            lines += [f"{kind} ({len(examples)} times)", *sorted(examples)[:EXAMPLES]]
        return "\n".join(lines)

    def settle(self):
        __tracebackhide__ = True
        assert self.checks
        if self.found:
            raise AssertionError(str(self))
