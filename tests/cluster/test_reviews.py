"""How the collector's decisions follow a real API server: their cost, and whom they name."""

import re
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml
from cluster.harness import identities
from support.collector import Collector
from support.programs import wait_for

NAMESPACES = 30
RBAC = "rbac.authorization.k8s.io"


def binding(name, namespace, role, account):
    home, _, account_name = account.partition("/")
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
        "metadata": {"name": name, "namespace": namespace},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": home, "name": account_name}],
    }


def create(cluster, *objects):
    cluster.kubectl("create", "-f", "-", input=yaml.safe_dump_all(objects))


class Site:
    """Many namespaces, each with a binding for somebody else."""

    def __init__(self, cluster, api):
        self.cluster, self.api = cluster, api
        self.role = f"reviews-{secrets.token_hex(3)}"
        self.names = [f"{self.role}-{number:02}" for number in range(NAMESPACES)]
        rule = {"apiGroups": ["kiln.dev"], "resources": ["profiles"], "verbs": ["get", "create"]}
        role = {"kind": "ClusterRole", "metadata": {"name": self.role}, "rules": [rule]}
        create(
            cluster,
            {"apiVersion": f"{RBAC}/v1", **role},
            *(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}}
                for n in self.names
            ),
            *(binding("other", name, self.role, f"{name}/other") for name in self.names),
        )

    def account(self, name, *namespaces, role=None):
        """The token of a new account in the first of all the namespaces. None is the cluster."""
        account = f"{self.names[0]}/{name}"
        metadata = {"namespace": self.names[0], "name": name}
        create(
            self.cluster,
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
            *(binding(f"{self.role}-{name}", n, role or self.role, account) for n in namespaces),
        )
        return self.cluster.kiln("token", "--service-account", account).stdout.strip()

    def status(self, token):
        return self.api.request("GET", "status", headers={"X-Kiln-Token": token})

    def reviews(self):
        metrics = self.cluster.kubectl("get", "--raw", "/metrics").stdout
        line = r'^apiserver_request_total\{.*resource="{}reviews".* (\d+)$'
        return [
            sum(map(int, re.findall(line.replace("{}", kind), metrics, re.MULTILINE)))
            for kind in ("token", "subjectaccess")
        ]


@pytest.fixture(scope="module")
def site(control_plane, tmp_path_factory):
    flags = ["--kube-auth", "--kubeconfig", control_plane.kubeconfig]
    with control_plane.network(), Collector(tmp_path_factory.mktemp("data"), *flags) as api:
        yield Site(control_plane, api)
        assert "eyJ" not in api.log


def test_the_cost_follows_a_callers_bindings_and_is_paid_once(site):
    token = site.account("few", site.names[7], site.names[21])
    create(site.cluster, binding("unrelated", site.names[3], "view", f"{site.names[0]}/few"))
    tokens, decisions = site.reviews()

    def namespaces(_):
        with site.cluster.network():
            return site.status(token).json()["namespaces"]

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(namespaces, range(24)))
    assert answers == [[site.names[7], site.names[21]]] * 24
    assert site.reviews() == [tokens + 1, decisions + 4]  # the cluster, and three namespaces


def test_an_account_with_no_rights_is_told_what_it_lacks(site):
    refusal = site.status(site.account("viewer", site.names[1], role="view"))
    assert refusal.status_code == 403
    assert f'{site.names[0]}:viewer may not "get" profiles.kiln.dev' in refusal.json()["error"]


def test_a_write_that_names_no_namespace_takes_the_accounts_own(site):
    def upload(token):
        return site.api.request("POST", "profiles", b"f 1\n", {"X-Kiln-Token": token})

    home, first, second = site.names[:3]
    assert upload(site.account("at-home", home, first)).json()["labels"]["namespace"] == home
    assert upload(site.account("everywhere", None)).json()["labels"]["namespace"] == home
    assert upload(site.account("away", first)).json()["labels"]["namespace"] == first
    assert upload(site.account("torn", first, second)).status_code == 400


def test_the_plugin_sends_a_url_only_the_token_that_was_asked_for(site):
    seen = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["X-Kiln-Token"], self.headers["Authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

    site.account("asker")
    account = f"{site.names[0]}/asker"
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = ["version", f"--collector=127.0.0.1:{server.server_port}"]
        own = site.cluster.token_kubeconfig(site.names[0], "asker")
        site.cluster.kiln(*command, "--kubeconfig", own)
        site.cluster.kiln(*command, "--service-account", account)
        server.shutdown()
    *without, (path, token, authorization) = seen
    assert {request[1:] for request in without} == {(None, None)}
    claims = identities.claims_of(token)
    assert (path, authorization) == ("/api/v1/status", None)
    assert (claims["aud"], claims["exp"] - claims["iat"]) == (["kiln"], 600)


def test_nobody_new_gets_in_while_the_api_server_is_away(site):
    token = site.account("late", site.names[2])
    with site.cluster.api_server_stopped():
        assert site.status(token).status_code == 503
    wait_for(lambda: site.status(token).ok, "access", 120, 0.5)
