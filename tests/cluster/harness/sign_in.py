"""Collectors with the flags and rights that the chart gives them for sign-in, and a provider."""

import contextlib
import json
from pathlib import Path

import requests
import yaml
from cluster.harness.cluster import Cluster
from cluster.harness.release import CHART
from support.collector import Collector
from support.fake_agent import FakeAgent, Series, window_start
from support.programs import wait_for
from support.provider import CLIENT_SECRET, Provider

HOME, SHOP, BANK = "sign-in", "sign-in-shop", "sign-in-bank"
RIGHTS = {"ServiceAccount", "Secret", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"}
REDIRECT = "https://127.0.0.1/kiln/"


def person(name: str, *groups: str, **claims: object) -> dict:
    return {"email": f"{name}@example.com", "email_verified": True, "groups": groups, **claims}


PEOPLE = {"ann": person("ann", "shoppers"), "bob": person("bob"), "eve": person("eve", "guests")}


def values(issuer: str) -> dict:
    oidc = {"issuer": issuer, "clientId": "kiln", "secret": "client", "caSecret": "authority"}
    oidc |= {"usernameClaim": "email", "groupsClaim": "groups", "groupsPrefix": "corp:"}
    teams = [
        {"name": "shop", "namespaces": [SHOP], "groups": ["corp:shoppers"]},
        {"name": "bank", "namespaces": [BANK], "users": ["bob@example.com"], "write": False},
    ]
    return {"access": {"oidc": oidc, "teams": teams}}


def set_apart(each: dict) -> dict:
    """Other tests make the chart's cluster-wide objects too, under its own names."""
    for named, kind in ((each["metadata"], each["kind"]), (each.get("roleRef"), None)):
        if named and (kind or named["kind"]).startswith("Cluster"):
            named["name"] = f"{HOME}-{named['name']}"
    return each


class Site(contextlib.ExitStack):
    """Make it on the cluster's network. The shop has 3 s of samples, and the bank 5 s."""

    def __init__(self, cluster: Cluster, folder: Path, provider: Provider) -> None:
        super().__init__()
        self.cluster, self.folder, self.provider = cluster, folder, provider
        self.window = window_start(-20)
        chart = ["template", "kiln", CHART, "-n", HOME, "--kube-version=1.34.0", "--no-hooks"]
        text = cluster.helm(*chart, "-f", "-", input=yaml.dump(values(provider.issuer))).stdout
        objects = list(filter(None, yaml.safe_load_all(text)))
        self.rights = [set_apart(each) for each in objects if each["kind"] in RIGHTS]
        namespaces = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            for name in (HOME, SHOP, BANK)
        ]
        cluster.apply(*namespaces, *self.rights)

        (folder / "client-secret").write_text(CLIENT_SECRET + "\r\n")
        (folder / "ca.crt").write_text(provider.authority.read_text())
        (workload,) = (each for each in objects if each["kind"] == "StatefulSet")
        self.flags = [
            flag.replace("/etc/kiln/oidc", str(folder))
            for flag in workload["spec"]["template"]["spec"]["containers"][0]["args"]
            if flag.startswith(("--oidc", "--kube-auth"))
        ]
        self.flags += ["--kubeconfig", cluster.token_kubeconfig(HOME, "kiln-collector")]

    def collector(self, *flags: str, without: tuple[str, ...] = ()) -> Collector:
        kept = [flag for flag in self.flags if not str(flag).startswith(without)]
        collector = Collector(None, *kept, *flags)
        collector.data_dir = self.folder / collector.address
        return collector

    def filled_collector(self) -> Collector:
        collector = self.enter_context(self.collector())
        token = self.cluster.kiln("token", f"--service-account={HOME}/kiln-agent").stdout.strip()
        samples = {
            Series({"namespace": SHOP, "service": "shop"}): {"main;sell": 3 * 10**9},
            Series({"namespace": BANK, "service": "bank"}): {"main;lend": 5 * 10**9},
        }
        with FakeAgent(collector.url, headers={"X-Kiln-Token": token}) as agent:
            agent.send_window(self.window, samples)
        return collector

    def start(self, collector: Collector) -> dict:
        def started() -> requests.Response:
            return step(collector, "start", redirect_uri=REDIRECT)

        return wait_for(started, "provider").json()  # a collector first reads its Secret

    def try_to_sign_in(self, collector: Collector, name: str) -> requests.Response:
        started = self.start(collector)
        answer = self.provider.log_in(started["url"], name)
        return step(collector, "finish", attempt=started["attempt"], **answer)

    def sign_in(self, collector: Collector, name: str) -> dict:
        answer = self.try_to_sign_in(collector, name)
        assert answer.ok, answer.text
        return answer.json()


def step(collector: Collector, name: str, **members: object) -> requests.Response:
    return collector.request("POST", f"/auth/{name}", json.dumps(members))


def ask(collector: Collector, session: dict, path: str = "caller", **params) -> requests.Response:
    return collector.request("GET", path, headers={"X-Kiln-Token": session["token"]}, **params)
