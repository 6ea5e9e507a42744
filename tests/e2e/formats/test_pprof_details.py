"""Names, labels, units and signs in pprof files, and the type of an upload."""

import gzip
import json
import xml.etree.ElementTree as ElementTree

import pytest
from support.fake_agent import message_classes
from support.pprof import pprof_of
from support.profiles import by_name, top
from support.programs import kiln, needs_program, run


def parse(file):
    return message_classes("proto/pprof.proto")["pprof.Profile"].FromString(gzip.decompress(file))


def string(profile, text):
    profile.strings.append(text.encode())
    return len(profile.strings) - 1


@pytest.fixture
def save(tmp_path):
    def save(profile, name="in.pb"):
        path = tmp_path / name
        path.write_bytes(profile if isinstance(profile, bytes) else profile.SerializeToString())
        return path

    return save


def test_symbols_are_demangled(save):
    names = ["_ZNK4shop4Cart5totalEv", "__ZN4shop5parseEv", "_RNvNtCs1234_4shop4cart3pay", "_Run"]
    found = by_name(top(save(pprof_of({name: [1] for name in names}))))
    assert set(found) == {"shop::Cart::total", "shop::parse", "shop::cart::pay", "_Run"}


def test_a_function_with_only_a_file_keeps_it(save):
    profile = parse(pprof_of({"a": [3], "b": [4]}))
    for function, file in zip(profile.functions, ["a.js", "b.js"], strict=True):
        function.name, function.file = 0, string(profile, file)
    rows = top(save(profile))["functions"]
    assert {row["file"]: row["self"] for row in rows} == {"a.js": 3, "b.js": 4}


def test_a_missing_function_is_told(save):
    profile = parse(pprof_of({"main;lost": [3]}))
    del profile.functions[0]
    assert "missing function" in top(save(profile))["warnings"][0]


def test_every_value_and_name_of_a_label_is_kept(save):
    profile = parse(pprof_of({f"f{i}": [i + 1] for i in range(2000)}))
    for i, sample in enumerate(profile.samples):
        sample.labels.add(name=string(profile, "span"), text=string(profile, f"s{i}"))
        sample.labels.add(name=string(profile, f"n{i}"), text=string(profile, "x"))
    for selector in ("span=s1999", "n1999=x"):
        answer = top(save(profile), "-l", selector)
        assert (answer["total"], answer["warnings"]) == (2000, [])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([(f"n{i}", "x") for i in range(257)], "over 256 labels"),
        ([("a", "x" * 2049)], "cut to 2048 bytes"),
        ([("a", "x"), ("a", "y")], "several values"),
    ],
)
def test_a_lost_label_is_told(save, labels, message):
    profile = parse(pprof_of({"main": [1]}))
    for name, value in labels:
        profile.samples[0].labels.add(name=string(profile, name), text=string(profile, value))
    assert message in top(save(profile))["warnings"][0]


def test_a_label_leaves_the_store_as_the_number_or_text_that_it_was(collector):
    profile = parse(pprof_of({"main": [1]}))
    labels = profile.samples[0].labels
    labels.add(name=string(profile, "size"), number=4096, number_unit=string(profile, "bytes"))
    labels.add(name=string(profile, "shard"), number=-3)
    labels.add(name=string(profile, "user"), text=string(profile, "42"))
    collector.upload(profile.SerializeToString(), service="a")

    out = parse(collector.query('{size="4096"}', format="pprof", sample_labels="true"))
    text = out.strings
    found = {
        text[x.name]: (text[x.text], x.number, text[x.number_unit]) for x in out.samples[0].labels
    }
    assert found == {
        b"size": (b"", 4096, b"bytes"),
        b"shard": (b"", -3, b""),
        b"user": (b"42", 0, b""),
    }


@pytest.mark.parametrize(
    ("spelling", "unit"),
    [
        ("nanosecond", "nanoseconds"),
        ("µs", "microseconds"),
        ("msec", "milliseconds"),
        ("Seconds", "seconds"),
        ("kB", "kilobytes"),
        ("joules", "joules"),
    ],
)
def test_units_get_one_spelling(save, spelling, unit):
    assert top(save(pprof_of({"main": [1]}, [f"work/{spelling}"])))["unit"] == unit


def test_runs_in_different_units_are_compared_in_one(save, tmp_path):
    for side in ("base", "new"):
        (tmp_path / side).mkdir()
        for unit, value in (("ms", 10**3), ("ns", 10**9), ("µs", 10**6)):
            save(pprof_of({"main": [value]}, [f"cpu/{unit}"]), f"{side}/{value}.pb.gz")
    result = kiln("ci", "compare", tmp_path / "base", tmp_path / "new", "-o", "json", status=None)
    answer = json.loads(result.stdout)
    assert answer["whole"]["base"] == pytest.approx(10**9)
    assert not any("differs greatly" in warning for warning in answer["warnings"])


def test_negative_values_take_room_in_a_picture(save, tmp_path):
    path = save(pprof_of({"main;fill": [8], "main;evict": [-6], "main;grow": [2]}))
    kiln("flame", path, "--out", tmp_path / "out.svg")
    boxes = ElementTree.parse(tmp_path / "out.svg").findall(".//{*}g")
    widths = {box[0].text.split("\n")[0]: float(box[1].get("width")) for box in boxes}
    shares = {name: round(16 * width / widths["total"]) for name, width in widths.items()}
    assert shares == {"total": 16, "main": 16, "fill": 8, "evict": 6, "grow": 2}


@needs_program("go")
def test_a_merge_by_pprof_has_its_own_duration(save, tmp_path):
    path = save(pprof_of({"main": [10**9]}, time_nanos=10**18, duration_nanos=10**9))
    one, both = tmp_path / "one.pb.gz", tmp_path / "both.pb.gz"
    kiln("export", path, "--out", one)
    assert "#kiln" not in run("go", "tool", "pprof", "-top", one, timeout=280).stdout
    run("go", "tool", "pprof", "-proto", f"-output={both}", one, one)
    kiln("export", both, "--out", one)
    assert parse(one.read_bytes()).duration_nanos == 2 * 10**9


def test_an_upload_is_told_what_its_stacks_count(collector, save):
    path = save(b"main;malloc 3\n")
    flags = ["--collector", collector.url, "--label", "service=a", "--type", "alloc_space:MiB"]
    kiln("upload", path, *flags)
    assert collector.stacks('{service="a"}', type="alloc_space") == {"main;malloc": 3 << 20}

    refusal = collector.request("POST", "profiles", body=path.read_bytes(), type="cpu")
    assert (refusal.status_code, "cpu:10ms" in refusal.text) == (400, True)
