"""What the chart renders. test_operations.py runs it."""

import shutil

import pytest
import yaml
from cluster.harness.release import CHART
from support.programs import ROOT, run

pytestmark = pytest.mark.skipif(
    not shutil.which("helm") and not shutil.which("micromamba"), reason="needs helm or micromamba"
)


def template(values, *options, status=0):
    command = [ROOT / "scripts/helm.sh", "template", "kiln", CHART, "-n", "profiling", "-f", "-"]
    return run(*command, "--kube-version=1.34.0", *options, input=yaml.dump(values), status=status)


def render(values, *options):
    objects = filter(None, yaml.safe_load_all(template(values, *options).stdout))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


def pod_specs(objects):
    return {
        name: each["spec"]["template"]["spec"] if "template" in each["spec"] else each["spec"]
        for name, each in objects.items()
        if each["kind"] in ("DaemonSet", "Deployment", "StatefulSet", "Job", "Pod")
    }


def container(objects, name):
    return pod_specs(objects)[name]["containers"][0]


@pytest.mark.parametrize("name", ["crds.yaml", "kiln.yaml"])
def test_manifests_are_what_the_chart_renders(name, tmp_path):
    run(ROOT / "scripts/render-manifests.sh", tmp_path)
    committed, rendered = (
        list(yaml.safe_load_all((folder / name).read_text()))
        for folder in (ROOT / "manifests", tmp_path)
    )
    assert committed == rendered, "run `make manifests`"


def test_the_chart_has_the_programs_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert f"VERSION := {chart['appVersion']}\n" in (ROOT / "Makefile").read_text()


def test_every_pod_takes_the_image_and_pull_secrets():
    image = {"repository": "example.com:5000/kiln", "tag": 20240131, "pullPolicy": "Always"}
    specs = pod_specs(render({"image": image, "imagePullSecrets": [{"name": "login"}]}))
    assert len(specs) == 6
    for spec in specs.values():
        assert spec["imagePullSecrets"] == [{"name": "login"}]
        assert spec["containers"][0]["image"] == "example.com:5000/kiln:20240131"
        assert spec["containers"][0]["imagePullPolicy"] == "Always"


@pytest.mark.parametrize(
    ("component", "kind"),
    [("agent", "DaemonSet"), ("controller", "Deployment"), ("collector", "StatefulSet")],
)
def test_placement_reaches_only_its_component(component, kind):
    placement = {"tolerations": [{"key": "spot"}], "priorityClassName": "high"}
    objects = render({component: {**placement, "nodeSelector": {"pool": "a"}}}, "--no-hooks")
    specs = pod_specs(objects)
    spec = specs.pop(f"{kind}/kiln-{component}")
    assert {key: spec[key] for key in placement} == placement
    assert spec["nodeSelector"] == {"pool": "a", "kubernetes.io/os": "linux"}
    assert not any("priorityClassName" in other for other in specs.values())


@pytest.mark.parametrize(
    ("collector", "limit"),
    [
        ({}, "8192Mi"),
        ({"persistence": {"size": "500Mi"}}, "400Mi"),
        ({"persistence": {"size": "1G"}}, "762Mi"),
        ({"retentionSize": "3Gi"}, "3Gi"),
    ],
)
def test_retention_fits_the_volume(collector, limit):
    arguments = container(render({"collector": collector}), "StatefulSet/kiln-collector")["args"]
    assert f"--retention-size={limit}" in arguments


@pytest.mark.parametrize("limits", [{"memory": "2Gi"}, None])
def test_the_collector_is_told_of_its_memory_limit_if_it_has_one(limits):
    objects = render({"collector": {"resources": {"limits": limits}}})
    arguments = container(objects, "StatefulSet/kiln-collector")["args"]
    assert ("--memory-limit=$(MEMORY_LIMIT)" in arguments) == bool(limits)


def test_persistence_picks_a_claim_or_an_empty_dir():
    def spec(**persistence):
        objects = render({"collector": {"persistence": persistence}})
        return objects["StatefulSet/kiln-collector"]["spec"]

    claim = spec(storageClass="fast", size="50Gi")["volumeClaimTemplates"][0]["spec"]
    assert (claim["storageClassName"], claim["resources"]["requests"]["storage"]) == (
        "fast",
        "50Gi",
    )
    without = spec(enabled=False)
    assert "volumeClaimTemplates" not in without
    volumes = without["template"]["spec"]["volumes"]
    assert {"name": "data", "emptyDir": {"sizeLimit": "10Gi"}} in volumes


KEPT = ["BPF", "PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH", "CHECKPOINT_RESTORE", "SYSLOG"]
TO_START = ["SYS_ADMIN", "SYS_RESOURCE", "SETPCAP"]


@pytest.mark.parametrize(
    ("values", "capabilities", "always_drops"),
    [
        ({}, KEPT + TO_START, True),
        ({"sysAdmin": True}, KEPT + TO_START, False),
        ({"sysAdmin": False}, KEPT, False),
        ({"capabilities": ["SYS_PTRACE", "SYS_ADMIN"]}, ["SYS_PTRACE", *TO_START], False),
    ],
)
def test_the_agent_is_never_privileged_and_has_sys_admin_unless_refused(
    values, capabilities, always_drops
):
    agent = container(render({"agent": values}), "DaemonSet/kiln-agent")
    context = agent["securityContext"]
    assert "privileged" not in context
    assert context["capabilities"] == {"drop": ["ALL"], "add": capabilities}
    assert context["allowPrivilegeEscalation"] == ("SYS_ADMIN" in capabilities)
    assert ("--drop-sys-admin" in agent["args"]) == always_drops


def test_the_agents_selinux_type_can_be_left_out():
    def context(**values):
        return container(render({"agent": values}), "DaemonSet/kiln-agent")["securityContext"]

    assert context()["seLinuxOptions"] == {"type": "spc_t"}
    assert "seLinuxOptions" not in context(seLinuxOptions=None)


OPENSHIFT = "--api-versions=security.openshift.io/v1"


def test_on_openshift_only_the_agent_names_its_user():
    values = {"collector": {"clickhouse": CLICKHOUSE | {"migrate": True}}}
    specs = pod_specs(render(values, OPENSHIFT))
    del specs["DaemonSet/kiln-agent"]
    assert len(specs) == 6
    for spec in specs.values():
        assert spec["securityContext"]["runAsNonRoot"]
        assert not {"runAsUser", "runAsGroup", "fsGroup"} & set(spec["securityContext"])


@pytest.mark.parametrize(
    ("seccomp", "named"),
    [
        ({}, "runtime/default"),
        ({"type": "Unconfined"}, "unconfined"),
        ({"type": "Localhost", "localhostProfile": "kiln.json"}, "localhost/kiln.json"),
    ],
)
def test_on_openshift_the_agent_may_use_constraints_that_fit_it(seccomp, named):
    objects = render({"agent": {"seccompProfile": seccomp}}, OPENSHIFT)
    allowed = objects["SecurityContextConstraints/kiln-agent"]
    pod = pod_specs(objects)["DaemonSet/kiln-agent"]
    assert set(allowed["volumes"]) == {key for each in pod["volumes"] for key in each} - {"name"}
    assert allowed["allowedCapabilities"] == KEPT + TO_START
    assert allowed["seccompProfiles"] == [named]
    assert {key for key, value in allowed.items() if value is True} == {
        *("allowHostPID", "allowHostDirVolumePlugin", "allowPrivilegeEscalation"),
        "readOnlyRootFilesystem",
    }
    (rule,) = (r for r in objects["ClusterRole/kiln-agent"]["rules"] if r["verbs"] == ["use"])
    assert rule["resourceNames"] == ["kiln-agent"]
    assert "SecurityContextConstraints/kiln-agent" not in render({})


def test_old_clusters_get_the_apparmor_annotation():
    pod = render({}, "--kube-version=1.29.4-eks-1")["DaemonSet/kiln-agent"]["spec"]["template"]
    assert "appArmorProfile" not in pod["spec"]["containers"][0]["securityContext"]
    key = "container.apparmor.security.beta.kubernetes.io/agent"
    assert pod["metadata"]["annotations"][key] == "unconfined"


def test_no_role_has_a_wildcard_or_reads_secrets():
    rules = [rule for each in render({}).values() for rule in each.get("rules", [])]
    words = {word for rule in rules for values in rule.values() for word in values}
    assert "pods" in words
    assert not words & {"*", "secrets", "pods/exec", "nodes/proxy", "escalate", "impersonate"}


def test_ingress_routes_the_host_to_the_collector():
    ingress = {"enabled": True, "host": "*.example.com", "tlsSecret": "cert", "className": "nginx"}
    spec = render({"ingress": ingress})["Ingress/kiln-collector"]["spec"]
    assert spec["ingressClassName"] == "nginx"
    assert spec["tls"] == [{"hosts": ["*.example.com"], "secretName": "cert"}]
    assert spec["rules"][0]["http"]["paths"][0]["backend"]["service"]["name"] == "kiln-collector"


def test_tls_reaches_the_ingress_and_the_service_monitor():
    exposed = {"ingress": {"enabled": True, "host": "a.b"}, "serviceMonitor": {"enabled": True}}
    objects = render({"tls": {"secret": "cert"}, **exposed})
    (port,) = objects["Service/kiln-collector"]["spec"]["ports"]
    assert (port["name"], port["appProtocol"]) == ("https", "https")
    ingress = objects["Ingress/kiln-collector"]
    assert list(ingress["metadata"]["annotations"].values()) == ["HTTPS"]
    backend = ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]
    assert backend["service"]["port"] == {"name": "https"}
    endpoint = objects["ServiceMonitor/kiln"]["spec"]["endpoints"][1]
    assert endpoint["tlsConfig"]["serverName"] == "kiln-collector.profiling.svc"


def test_access_is_on_unless_it_is_switched_off():
    for values, flag in (({}, "--kube-auth"), ({"access": {"enabled": False}}, "--no-auth")):
        arguments = container(render(values), "StatefulSet/kiln-collector")["args"]
        assert {"--kube-auth", "--no-auth"} & set(arguments) == {flag}


def test_a_team_can_be_kept_from_writing_and_capturing():
    team = {"name": "a", "namespaces": ["x"], "users": ["ann"], "write": False, "capture": False}
    team["policies"] = False
    names = [name for name in render({"access": {"teams": [team]}}) if "Binding/kiln-team" in name]
    assert sorted(name.rpartition("-")[2] for name in names) == [
        *("connector", "inspector", "member", "reader", "token")
    ]


def test_the_service_monitor_selects_a_service_for_each_daemon():
    objects = render({"serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}}})
    monitor = objects["ServiceMonitor/kiln"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    for component in ("agent", "controller", "collector"):
        service = objects[f"Service/kiln-{component}"]
        labels = service["metadata"]["labels"]
        assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
        assert service["spec"]["ports"][0]["name"] == monitor["spec"]["endpoints"][0]["port"]


def test_network_policies_admit_kiln_and_the_named_peers():
    own = {"podSelector": {"matchLabels": {"app.kubernetes.io/name": "kiln"}}}
    grafana, prometheus = ({"ipBlock": {"cidr": f"10.{n}.0.0/16"}} for n in (1, 2))
    policy = {"enabled": True, "collectorFrom": [grafana], "metricsFrom": [prometheus]}
    objects = render({"networkPolicy": policy})
    peers = {
        name: objects[f"NetworkPolicy/kiln-{name}"]["spec"]["ingress"][0]["from"]
        for name in ("agent", "controller", "collector")
    }
    assert peers["collector"] == [own, prometheus, grafana]
    assert peers["agent"] == peers["controller"] == [own, prometheus]


def test_scrapes_are_let_into_the_named_namespaces_and_ports():
    objects = render({"networkPolicy": {"scrapeInto": [{"namespace": "shop", "ports": [6060]}]}})
    policy = objects["NetworkPolicy/kiln-scrape"]
    (rule,) = policy["spec"]["ingress"]
    (peer,) = rule["from"]
    assert (policy["metadata"]["namespace"], rule["ports"]) == ("shop", [{"port": 6060}])
    assert peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] == "collector"


def test_the_collector_may_list_pods_only_to_scrape_or_to_label_pushes():
    objects = render({"collector": {"scrape": False}})
    assert "--watch-pods" in container(objects, "StatefulSet/kiln-collector")["args"]
    assert "ClusterRole/kiln-collector-scrape" in objects
    objects = render({"collector": {"scrape": False, "watchPods": False}})
    assert "--watch-pods" not in container(objects, "StatefulSet/kiln-collector")["args"]
    assert "ClusterRole/kiln-collector-scrape" not in objects


OIDC = {"issuer": "https://login.example.com", "clientId": "kiln"}
CLICKHOUSE = {"url": "https://clickhouse.db.svc:8443"}


def test_with_clickhouse_the_collectors_are_a_deployment_with_a_budget_and_no_volume():
    objects = render({"collector": {"replicas": 3, "clickhouse": CLICKHOUSE}})
    assert "StatefulSet/kiln-collector" not in objects
    spec = objects["Deployment/kiln-collector"]["spec"]
    budget = objects["PodDisruptionBudget/kiln-collector"]["spec"]
    assert (spec["replicas"], budget["maxUnavailable"]) == (3, 1)
    assert budget["selector"] == spec["selector"]
    assert "/var/lib/kiln" not in yaml.dump(spec)
    assert "PodDisruptionBudget/kiln-collector" not in render({})


def flags_and_secret_files(objects, name, volume_name):
    main = container(objects, name)
    (mount,) = (m["mountPath"] for m in main["volumeMounts"] if m["name"] == volume_name)
    (volume,) = (v for v in pod_specs(objects)[name]["volumes"] if v["name"] == volume_name)
    files = {
        f"{mount}/{item['path']}": (source["secret"]["name"], item["key"])
        for source in volume["projected"]["sources"]
        for item in source["secret"]["items"]
    }
    return dict(word.partition("=")[::2] for word in main["args"]), files


def test_sign_in_gets_its_settings_as_typed_and_may_touch_only_its_own_secret():
    oidc = OIDC | {"secret": "client", "caSecret": "authority", "caKey": "pem", "trustEmail": True}
    oidc |= {"groupsPrefix": "a: #b", "scopes": ["email", "x"], "requiredClaims": {"hd": "a=b"}}
    objects = render({"access": {"oidc": oidc}})
    flags, files = flags_and_secret_files(objects, "StatefulSet/kiln-collector", "oidc")
    assert files[flags.pop("--oidc-client-secret-file")] == ("client", "client-secret")
    assert files[flags.pop("--oidc-ca-file")] == ("authority", "pem")
    assert {name[7:]: value for name, value in flags.items() if name.startswith("--oidc-")} == {
        "issuer": OIDC["issuer"],
        "client-id": "kiln",
        "session-secret": "profiling/kiln-sessions",
        "session-lifetime": "12h",
        "username-claim": "sub",
        "groups-prefix": "a: #b",
        "scopes": "email,x",
        "required-claim": "hd=a=b",
        "trust-email": "",
    }
    rules = [rule for each in objects.values() for rule in each.get("rules", [])]
    named = [rule.get("resourceNames") for rule in rules if "secrets" in rule["resources"]]
    assert named == [["kiln-sessions"]]


def test_collectors_and_the_migration_get_credentials_and_authority_from_secrets():
    secrets = {"secret": "login", "userKey": "name", "caSecret": "authority", "migrate": True}
    objects = render({"collector": {"clickhouse": CLICKHOUSE | secrets}})
    for name in ("Deployment/kiln-collector", "Job/kiln-migrate-1"):
        main = container(objects, name)
        flags, files = flags_and_secret_files(objects, name, "clickhouse")
        assert files[flags["--clickhouse-password-file"]] == ("login", "password")
        assert files[flags["--clickhouse-ca-file"]] == ("authority", "ca.crt")
        variables = {f"$({each['name']})": each["valueFrom"] for each in main["env"]}
        user = variables[flags["--clickhouse-user"]]
        assert user == {"secretKeyRef": {"name": "login", "key": "name"}}


@pytest.mark.parametrize(
    ("clickhouse", "anywhere", "pods"),
    [({}, True, [["kiln-collector-0"]]), (CLICKHOUSE, False, []), (CLICKHOUSE, True, [None])],
)
def test_teams_port_forward_past_the_collector_only_on_request(clickhouse, anywhere, pods):
    teams = [{"name": "a", "namespaces": ["x"], "users": ["ann"]}]
    access = {"teams": teams, "teamsForwardToAnyPod": anywhere}
    role = render({"access": access, "collector": {"clickhouse": clickhouse}})[
        "Role/kiln-connector"
    ]
    rules = [rule for rule in role["rules"] if rule["resources"] == ["pods/portforward"]]
    assert [rule.get("resourceNames") for rule in rules] == pods


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"colector": {}}, "colector"),
        ({"policy": {"frequency": 0}}, "frequency"),
        ({"collector": {"persistence": {"size": "10GB"}}}, "size"),
        ({"collector": {"replicas": 2}}, "needs collector.clickhouse.url"),
        ({"collector": {"clickhouse": {"migrate": True}}}, "needs collector.clickhouse.url"),
        ({"collector": {"clickhouse": {"url": "http://me:secret@db:8123"}}}, "url"),
        ({"collector": {"clickhouse": CLICKHOUSE, "retentionSize": "3Gi"}}, "retentionSize"),
        ({"collector": {"retention": "6m"}}, "at least 1h"),
        ({"collector": {"retention": "0d"}}, "at least 1h"),
        ({"collector": {"retention": 14}}, "retention"),
        ({"collector": {"retentionSize": 8}}, "retentionSize"),
        ({"collector": {"retentionSize": "8Mi"}}, "at least 64Mi"),
        ({"collector": {"persistence": {"size": "10M"}}}, "at least 64Mi"),
        ({"namespaces": {"exclude": "kube-system"}}, "exclude"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"access": {"teams": [{"name": "a", "namespaces": ["a"]}]}}, "users or groups"),
        ({"access": {"allowedOrigins": ["dash.example.com"]}}, "allowedOrigins"),
        ({"access": {"oidc": OIDC | {"clientId": ""}}}, "needs access.oidc.clientId"),
        ({"access": {"oidc": OIDC | {"issuer": "login.example.com"}}}, "issuer"),
        ({"access": {"oidc": OIDC, "enabled": False}}, "needs access.enabled"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    assert named in template(values, status=1).stderr
