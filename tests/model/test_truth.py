"""The model itself, on cases small enough to work out on paper."""

import pytest

from model.truth import ANON, SECOND, Profile, Question, read


def profile(start, end, value, kind="cpu", stack="main", **labels):
    labels = {"namespace": "shop", "pod": "web-0", "source": "push"} | labels
    return Profile(labels, kind, start * SECOND, end and end * SECOND, {(stack, ""): value})


def heap(start, end, value, **labels):
    return profile(start, end, value, "inuse_space", **labels)


def agent(start, value, **options):
    return profile(start, start + 10, value, source="ebpf", **{"container": "app"} | options)


@pytest.mark.parametrize(
    ("profiles", "total", "pod_seconds"),
    [
        pytest.param([profile(5, 65, 600)], 350, 35, id="a sum is spread"),
        pytest.param([agent(0, 7), profile(0, 40, 400)], 307, 40, id="the agent comes first"),
        pytest.param(
            [agent(0, 7, stack=ANON), agent(10, 9, stack=ANON), profile(0, 10, 100)],
            109,
            20,
            id="unnamed code comes last",
        ),
        pytest.param(
            [agent(0, 7, container="proxy"), profile(0, 10, 100, container="app")],
            107,
            10,
            id="containers do not compete",
        ),
        pytest.param([heap(0, 10, 200), heap(30, 40, 200, pod="new")], 200, 20, id="replaced"),
        pytest.param([heap(0, 40, 100), heap(0, 10, 80, pod="job")], 120, 50, id="pods add"),
        pytest.param([heap(0, 20, 100), heap(10, 30, 400)], 250, 30, id="overlaps are averaged"),
        pytest.param([heap(0, None, 100), heap(30, 40, 500)], 200, 40, id="held until the next"),
    ],
)
def test_the_first_forty_seconds(profiles, total, pod_seconds):
    reading = read(profiles, Question([], profiles[0].type, 1 * SECOND, 31 * SECOND))
    assert (reading.total, reading.pod_time / SECOND) == pytest.approx((total, pod_seconds))
