"""What a careless tenant does. It may be refused, by name, but an answer that it gets is right."""

import contextlib
import http.client
import json
from concurrent.futures import ThreadPoolExecutor

from support.fake_agent import FakeAgent, Series, window_start

from tenancy.loads import deep_file, fresh_names, java_like
from tenancy.site import MIB, Refused, checksum, count_of, succeed, total

JAVA_STACKS, DEEP_STACKS = 120_000, 250_000
# The default limit, and the series that pass it. Each takes long to make, so they scale twice.
MAX_SERIES, SERIES, NODES = 50_000, 205_000, 10
REQUEST_IDS = 110_000
RETENTION_MIB = 256


def together(count, action):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(action, range(count)))


class Careless:
    def __init__(self, site):
        self.site, self.tenant = site, site.careless
        self.large = java_like(site.scaled(JAVA_STACKS))
        self.small = java_like(site.scaled(JAVA_STACKS) // 8, seed=2)
        self.series_on_a_node = site.scaled(site.scaled(SERIES)) // NODES
        self.answered, self.refused = [], []

    def prepare(self):
        succeed(self.tenant.upload("large", self.large.file))
        succeed(self.tenant.upload("small", self.small.file))

    def attempt(self, name, action):
        try:
            action()
        except Refused as refusal:
            assert refusal.status in (413, 503) and "limit" in str(refusal), refusal
            self.refused.append(name)
        except (http.client.IncompleteRead, ConnectionResetError):  # it read too slowly
            self.refused.append(name)
        else:
            self.answered.append(name)

    def export(self, service, stacks):
        def read():
            assert checksum(self.tenant.ask(service, format="folded")) == stacks.checksum

        self.attempt("folded", read)

    def export_folded(self, rng):
        self.export("large", self.large)

    def export_tree(self, rng):
        def read():
            asked = self.tenant.ask("large", format="tree", max_nodes=0)
            assert count_of(b'"children":[', asked) == self.large.nodes

        self.attempt("tree", read)

    def export_four_at_once(self, rng):
        together(4, lambda _: self.export("small", self.small))

    def ask_eight_wide_queries(self, rng):
        def read():
            assert total(self.tenant.ask("large")) == len(self.large.stacks)

        together(8, lambda _: self.attempt("wide", read))

    def send_deep_files(self, rng):
        file = deep_file(self.site.scaled(DEEP_STACKS))

        def send(number):
            service = f"deep{rng.getrandbits(32)}"
            if number:
                return self.tenant.push(service, file, format="pprof")
            return self.tenant.upload(service, file)

        together(3, lambda number: self.attempt("deep", lambda: succeed(send(number))))

    def send_100_queries(self, rng):
        """It gives up on them once its uploads are done."""
        with contextlib.ExitStack() as stack:
            for _ in range(100):
                asked = self.tenant.ask("small", "history", function="absent")
                stack.enter_context(contextlib.closing(asked))
            self.send_24_uploads(rng)

    def send_24_uploads(self, rng):
        files = [fresh_names(rng, self.site.scaled(2 * MIB)) for _ in range(24)]
        upload = lambda number: succeed(self.tenant.upload("many", files[number]))  # noqa: E731
        together(24, lambda number: self.attempt("upload", lambda: upload(number)))

    @contextlib.contextmanager
    def stalling(self):
        """Two large bodies, an answer and subscriptions, all left as they are."""
        size = self.site.scaled(255) * MIB
        with (
            self.tenant.stalled_body(size),
            self.tenant.stalled_body(size),
            contextlib.closing(self.tenant.ask("small", format="folded")),
            self.site.collector.websocket(
                additional_headers=self.tenant.headers, max_queue=1, close_timeout=0
            ) as live,
        ):
            for number in range(20):
                view = {"mode": "snapshots", "format": "tree", "max_nodes": 10**6 + number}
                topic = {"query": '{service="small"}', "window": "1h"}
                live.send(json.dumps({"op": "subscribe", "id": f"{number}", **topic, **view}))
            yield

    def stall(self, rng):
        with self.stalling():
            self.export("small", self.small)

    def stream(self, samples):
        collector = self.site.collector
        with FakeAgent(collector.url, headers=collector.headers) as agent:
            agent.send_window(window_start(-120), samples)

    def make_series(self, rng):
        labels = {"namespace": "careless", "service": "series"}
        for node in range(NODES):
            names = (f"{node}-{n}" for n in range(self.series_on_a_node))
            self.stream({Series(labels | {"request": name}): {"main": 1} for name in names})

    def label_samples_with_request_ids(self, rng):
        sets = ((("endpoint", f"/{n % 2}"), ("request", f"{n}")) for n in range(REQUEST_IDS))
        series = Series({"namespace": "careless", "service": "requests"})
        self.stream({series: {("main", labels): 1 for labels in sets}})

    def check_totals_are_kept(self):
        admin = self.site.admin
        assert total(admin.ask("series")) == NODES * self.series_on_a_node
        half = admin.ask("requests", query='{service="requests",endpoint="/0"}')
        assert total(half) == REQUEST_IDS // 2
        for route in ("labels", "types"):
            succeed(admin.send("GET", f"/api/v1/{route}"))

    def read_anothers_namespace(self, rng):
        """The comment on its token's line names that namespace."""
        with contextlib.closing(self.tenant.ask("web", query='{namespace="quiet"}')) as asked:
            assert asked.getresponse().status in (403, 503)

    def fill_the_disk(self, rng):
        """Names compress to about half, so this passes the cap. Its own data may go."""
        size = self.site.scaled(16 * MIB)
        for number in range(3 * RETENTION_MIB // 16):
            file = fresh_names(rng, size)
            self.attempt("fill", lambda: succeed(self.tenant.upload(f"fill{number}", file)))  # noqa: B023

    ACTS = (
        export_folded,
        export_tree,
        export_four_at_once,
        ask_eight_wide_queries,
        send_deep_files,
        send_100_queries,
        stall,
        make_series,
        label_samples_with_request_ids,
        read_anothers_namespace,
    )
