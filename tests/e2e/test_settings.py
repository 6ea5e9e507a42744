"""Slips in the collector's settings and token files delete nothing, and let nobody in."""

import os

import pytest
from support.collector import Collector
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import BIN, run, wait_for

NAMESPACES = ("billing", "checkout", "shop")


def refusal(folder, *flags, status=2):
    command = [BIN / "kiln-collector", "--listen", "127.0.0.1:0", "--data-dir", folder]
    [line] = run(*command, *flags, status=status).stderr.splitlines()
    return line


def test_a_size_or_time_too_small_to_be_meant_deletes_nothing(tmp_path):
    data, config = tmp_path / "data", tmp_path / "kiln.yaml"
    with Collector(data) as collector, FakeAgent(collector.url) as agent:
        agent.send_window(window_start(-3 * 3600), {Series({}): {"main": 1}})
    (data / "ballast").touch()
    os.truncate(data / "ballast", 1 << 30)

    for name, value, part in [
        ("retention-size", "8", "is 8 bytes"),
        ("retention-size", "0.5", "is 0 bytes"),
        ("retention-size", "500k", "the least is 1Mi"),
        ("retention-size", "8Mi", "would delete over 99%"),
        ("retention", "14", "not a duration"),
        ("retention", "0", "expected 1h to"),
        ("retention", "30s", "expected 1h to"),
        ("retention", "6m", "m is minutes"),
        ("memory-limit", "1", "the least is 1Mi"),
        ("max-live-memory", "512", "the least is 1Mi"),
    ]:
        config.write_text(f"{name}: {value}\n")
        for flags in ([f"--{name}={value}"], ["--config", config]):
            line = refusal(data, *flags)
            assert f"--{name}: " in line and part in line

    config.write_text("retention:\n")
    assert "retention: expected TIME" in refusal(data, "--config", config)

    with Collector(data) as collector:
        assert collector.stacks(from_="now-4h") == {"main": 1}


ISSUER, CLIENT = "--oidc-issuer=https://127.0.0.1", "--oidc-client-id=kiln"


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        ([CLIENT], "need --oidc-issuer"),
        ([ISSUER], "needs --oidc-client-id"),
        ([ISSUER, "--oidc-client-id=kiln "], "no space around it"),
        (["--oidc-issuer=127.0.0.1", CLIENT], "expected an https URL"),
        (["--oidc-issuer=http://login.example.com", CLIENT], "expected an https URL"),
        ([f"{ISSUER}/.well-known/openid-configuration", CLIENT], "no /.well-known/"),
        ([ISSUER, CLIENT, "--oidc-required-claim=hd"], "expected NAME=VALUE"),
        ([ISSUER, CLIENT, "--oidc-parameter=state=1"], "Kiln sets state itself"),
        ([ISSUER, CLIENT, "--oidc-session-secret=sessions"], "expected NAMESPACE/NAME"),
        ([ISSUER, CLIENT, "--oidc-session-lifetime=12"], "not a duration"),
    ],
)
def test_a_slip_in_the_settings_of_sign_in_is_named(tmp_path, flags, part):
    assert part in refusal(tmp_path, "--kube-auth", f"--kubeconfig={tmp_path}/none", *flags)


def test_sign_in_is_refused_where_nothing_would_limit_its_users(tmp_path):
    assert "needs --kube-auth" in refusal(tmp_path, ISSUER, CLIENT)


def readable(collector, token):
    def may_read(namespace):
        query = f'{{namespace="{namespace}"}}'
        return collector.request("GET", "types", headers={"X-Kiln-Token": token}, query=query).ok

    return tuple(filter(may_read, NAMESPACES))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_comments_are_comments(tmp_path, line_end):
    lines = ["team1 shop  # no billing access", "//", "// old shop", "#off", "root\t// all", ",,"]
    lines += ["p#ss//w0rd! checkout,shop,", "-Zx81kQ_0a9Lm3Vb7Tq2Wn5Ye4Rd6- shop"]
    (tmp_path / "tokens").write_bytes(line_end.join(lines).encode())
    expected = dict.fromkeys(["//", "old", "#off", "off"], ()) | {
        "team1": ("shop",),
        "root": NAMESPACES,
        "p#ss//w0rd!": ("checkout", "shop"),
        "-Zx81kQ_0a9Lm3Vb7Tq2Wn5Ye4Rd6-": ("shop",),
    }
    with Collector(tmp_path / "data", "--token-file", tmp_path / "tokens") as collector:
        assert {token: readable(collector, token) for token in expected} == expected


@pytest.mark.parametrize(
    "line",
    [
        *("-" * 40, "=== teams ===", "[admins]", "admins:", "; note", "/* note */", "Tokens"),
        *("token namespaces", "TOKEN,NAMESPACE", "s3cr3t;shop", '"s3cr3t","shop"', "s3cr3t,"),
        *("s3cr3t *", "s3cr3t shop (not billing)", "s3cr3t shop#billing", "s3cr3t\u00a0shop"),
        *("s3cr3t: shop", "- s3cr3t", "first"),
    ],
)
def test_what_is_no_token_or_namespace_is_refused_by_line(tmp_path, line):
    (tmp_path / "tokens").write_text(f"# teams\nfirst shop\n{line}\n")
    message = refusal(tmp_path / "data", "--token-file", tmp_path / "tokens", status=1)
    assert "tokens: line 3: " in message
    assert "s3cr3t" not in message and "first" not in message


def test_a_bad_reload_only_narrows(tmp_path):
    tokens = tmp_path / "tokens"
    good = "root\ngone\nboth shop checkout\nteam shop\n"
    tokens.write_text(good)
    with Collector(tmp_path / "data", "--token-file", tokens) as collector:

        def after(text, line):
            (tmp_path / "next").write_text(text)
            (tmp_path / "next").replace(tokens)
            wait_for(lambda: [readable(collector, "x")] and line in collector.log, "a complaint")
            names = ("root", "gone", "both", "team", "new", "bo")
            return {name: found for name in names if (found := readable(collector, name))}

        edited = after("root\nboth shop billing\nteam\nnew\n-----\n", "line 5: ")
        assert edited == {"root": NAMESPACES, "both": ("shop",), "team": ("shop",)}
        assert after(good.removesuffix(" shop\n"), "line 4: it looks cut")["team"] == ("shop",)
        assert set(after("root\ngone\nbo", "line 3: it looks cut")) == {"root", "gone"}

        tokens.write_text("new billing\n")
        wait_for(lambda: readable(collector, "new") == ("billing",), "the good file")
