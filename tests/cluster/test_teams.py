"""What people with rights to one namespace can do, by the chart's roles and a real API server."""

import json
import uuid

import pytest
import yaml
from cluster.harness import identities
from cluster.harness.controller import CRDS, Api, Controller, install
from support.programs import ROOT, wait_for

RUN = uuid.uuid4().hex[:6]
KILN, SHOP, STAGING, BILLING = (f"{name}-{RUN}" for name in ("kiln", "shop", "staging", "billing"))
CAP = 199
TEAMS = [
    {"name": "shop", "namespaces": [SHOP, STAGING], "users": ["member", "both"]},
    {"name": "billing", "namespaces": [BILLING], "users": ["both", "payer"], "policies": False},
    {"name": "odd", "namespaces": [KILN], "users": ["odd"]},
]
ROLES = ["view", "edit", "admin"]


class Site:
    def __init__(self, cluster, folder):
        self.cluster, self.api = cluster, Api(cluster)
        users = [*ROLES, "member", "both", "payer", "odd", "nobody"]
        self.configs = {
            user: identities.user_kubeconfig(cluster, folder, user, "people") for user in users
        }

    def kubectl(self, user, *words, **options):
        return self.cluster.kubectl(*words, "--kubeconfig", self.configs[user], **options)

    def may(self, user, namespace, *words):
        answer = self.kubectl(user, "auth", "can-i", "-n", namespace, *words, status=None)
        return answer.stdout.strip() == "yes"

    def token(self, user, namespace, **options):
        self.kubectl(user, "config", "set-context", "--current", "--namespace", namespace)
        flags = ["--kubeconfig", self.configs[user], "--kiln-namespace", KILN]
        return self.cluster.kiln("token", *flags, **options)

    def write_policy(self, user, namespace, name, status=0, **spec):
        policy = {"apiVersion": "kiln.dev/v1alpha1", "kind": "ProfilingPolicy", "spec": spec}
        text = json.dumps(policy | {"metadata": {"namespace": namespace, "name": name}})
        return self.kubectl(user, "apply", "-f", "-", input=text, status=status)


@pytest.fixture(scope="module")
def site(control_plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teams")
    site = Site(control_plane, folder)
    site.controller_config, objects = install(control_plane, KILN)
    for namespace in (SHOP, STAGING, BILLING):
        site.api.create_namespace(namespace)
    (folder / "values").write_text(yaml.safe_dump({"access": {"teams": TEAMS}}))
    template = ["template", KILN, ROOT / "charts/kiln", "-n", KILN, "-f", folder / "values"]
    only = [f"-s=templates/access/{name}.yaml" for name in ("roles", "teams")]
    access = list(filter(None, yaml.safe_load_all(control_plane.helm(*template, *only).stdout)))
    control_plane.apply(*access)
    for role in ROLES:
        binding = ["rolebinding", role, f"--clusterrole={role}", f"--user={role}"]
        control_plane.kubectl("-n", SHOP, "create", *binding)
    for role in ROLES:
        verb = "list" if role == "view" else "create"
        wait_for(lambda r=role, v=verb: site.may(r, SHOP, v, "profilingpolicies.kiln.dev"), role)
    yield site
    control_plane.kubectl("delete", "-f", "-", input=yaml.safe_dump_all(objects + access))
    control_plane.kubectl("delete", *(f"-f={crd}" for crd in CRDS))


@pytest.mark.parametrize(
    ("user", "namespace", "account"),
    [
        ("member", "default", f"{SHOP}:kiln-team-shop"),
        ("member", BILLING, f"{SHOP}:kiln-team-shop"),
        ("both", STAGING, f"{SHOP}:kiln-team-shop"),
        ("both", BILLING, f"{BILLING}:kiln-team-billing"),
        ("edit", SHOP, f"{SHOP}:kiln-team-shop"),
        ("admin", SHOP, f"{SHOP}:kiln-team-shop"),
    ],
    ids=["anywhere", "elsewhere", "one of two", "the other", "edit", "admin"],
)
def test_the_plugin_finds_the_account_that_a_user_may_use(site, user, namespace, account):
    result = site.token(user, namespace)
    assert identities.claims_of(result.stdout)["sub"] == f"system:serviceaccount:{account}"
    assert ("for another team" in result.stderr) == (user == "both")


@pytest.mark.parametrize("user", ["view", "nobody"])
def test_a_user_with_no_account_is_told_how_to_get_one(site, user):
    assert "ask to be added to a team" in site.token(user, SHOP, status=1).stderr


def test_policies_may_be_written_only_in_ones_own_namespaces(site):
    writers = {
        (user, namespace)
        for user in ("view", "edit", "admin", "member", "payer", "odd")
        for namespace in (SHOP, STAGING, BILLING, KILN)
        if site.may(user, namespace, "create", "profilingpolicies.kiln.dev")
    }
    assert writers == {("edit", SHOP), ("admin", SHOP), ("member", SHOP), ("member", STAGING)}
    assert not site.may(
        "admin", SHOP, "patch", "profilingpolicies.kiln.dev", "--subresource=status"
    )


def test_a_teams_policy_keeps_to_its_namespace_and_the_cap(site):
    api = site.api
    controller = Controller(site.cluster, site.controller_config, KILN, f"--max-frequency={CAP}")
    try:
        for namespace in (SHOP, BILLING):
            api.create_pod(f"{namespace}/web")
        ours = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [SHOP, BILLING]}
        usual = {"namespaceSelector": {"matchExpressions": [ours]}}
        api.create(f"profilingpolicies/{KILN}/default", spec=usual)
        site.write_policy("edit", SHOP, "wide", namespaceSelector={}, priority=9, frequency=7)
        site.write_policy("member", SHOP, "fast", frequency=10_000, types=["cpu", "wall"])
        assert "forbidden" in site.write_policy("view", SHOP, "mine", status=1).stderr

        api.wait_for_marks(f"{SHOP}/web", policy=f"{SHOP}/fast", frequency=CAP)
        api.wait_for_status(f"profilingpolicies/{SHOP}/fast", frequency=CAP, matchedPods=1)
        api.wait_for_event(SHOP, "wide", "NamespaceSelectorNotAllowed")
        api.wait_for_marks(f"{BILLING}/web", policy=f"{KILN}/default", frequency=49)
        listed = site.kubectl("view", "-n", SHOP, "get", "profilingpolicies", "-oname").stdout
        assert [name.rpartition("/")[2] for name in listed.split()] == ["fast", "wide"]

        site.kubectl("admin", "-n", SHOP, "delete", "profilingpolicies", "--all")
        api.wait_for_marks(f"{SHOP}/web", policy=f"{KILN}/default")
    finally:
        controller.stop()
