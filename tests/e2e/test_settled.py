"""The time up to which a selector's profiles have all arrived."""

import time
from datetime import datetime

from support.fake_agent import window_start
from support.untidy import pod, push_cpu


def settled(collector, service, **params):
    answer = collector.get("settled", query=f'{{service=~"{service}"}}', **params)
    return datetime.fromisoformat(answer["settled"]).timestamp()


def test_it_is_the_earliest_end_that_a_sender_has_yet_to_follow(collector):
    now = window_start()
    no_pod = {"service": "shared", "namespace": "shop"}
    for labels, spans in [
        (pod("pushed"), [(-217, -117), (-117, -17)]),
        (pod("scraped"), [(-160, -150), (-40, -30)]),
        (no_pod, [(-240, -40), (-210, -10)]),
        (pod("ended"), [(-200, -140)]),
    ]:
        for start, end in spans:
            push_cpu(collector, labels, now + start, now + end)

    assert settled(collector, "pushed") == now - 20
    assert settled(collector, "scraped") == now - 30
    assert settled(collector, "shared") == settled(collector, ".+") == now - 40
    assert now - 10 <= settled(collector, "ended") <= time.time()
    assert now - 10 <= settled(collector, "pushed", type="wall") <= time.time()


def test_a_file_that_was_just_uploaded_is_within_it(collector):
    collector.upload(b"main 7\n", service="file")
    assert collector.query(to=int(settled(collector, "file")))["total"] == 7
