"""Runs with known values, as `kiln ci compare` and the UI's page of CI runs take them."""

import time

from support.pprof import pprof_of

MS = 1_000_000
USUAL = {"main;parse": 400, "main;price": 700, "main;tax": 300, "main;render": 600}


def run_files(changes=None, factor=1, count=5, hours_ago=1):
    """`changes` replace milliseconds of USUAL. Each value is up to 2 ms off; the mean of five
    runs is exact."""
    start = time.time_ns() - hours_ago * 3600 * 1000 * MS
    for run in range(count):
        values = enumerate((USUAL | (changes or {})).items())
        stacks = {s: [round(ms * factor + (run + i) % 5 - 2) * MS] for i, (s, ms) in values if ms}
        yield pprof_of(stacks, time_nanos=start + run * 3000 * MS, duration_nanos=2000 * MS)


def write_runs(folder, *changes, **options):
    folder.mkdir()
    for number, file in enumerate(run_files(*changes, **options)):
        (folder / f"{number}.pb.gz").write_bytes(file)
    return folder


def upload_runs(collector, labels, *changes, **options):
    for file in run_files(*changes, **options):
        collector.upload(file, service="shop-ci", **labels)
