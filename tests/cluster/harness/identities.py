"""Certificates and tokens, signed with the test cluster's own keys."""

import base64
import json
import secrets
import time
from pathlib import Path

import yaml
from cluster.harness.cluster import Cluster
from support.programs import run


def certificate(cluster: Cluster, stem: Path, subject: str, names: str = "") -> tuple[Path, Path]:
    """A new certificate and its key. `names` is a subjectAltName."""
    cert, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
    options = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", subject]
    options += ["-CA", cluster.pki / "ca.crt", "-CAkey", cluster.pki / "ca.key"]
    options += ["-addext", "basicConstraints=CA:FALSE"]
    options += ["-addext", f"subjectAltName={names}"] if names else []
    run("openssl", "req", "-x509", *options, "-keyout", key, "-out", cert)
    return cert, key


def user_kubeconfig(cluster: Cluster, folder: Path, name: str, group: str) -> Path:
    cert, key = certificate(cluster, folder / name, f"/O={group}/CN={name}")
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["users"][0]["user"] = {"client-certificate": str(cert), "client-key": str(key)}
    path = folder / f"{name}.kubeconfig"
    path.write_text(yaml.safe_dump(config))
    return path


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def claims_of(token: str) -> dict:
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def shortened(cluster: Cluster, token: str, seconds: int) -> str:
    """The same token, ending soon. The API server issues none for less than ten minutes."""
    claims = claims_of(token) | {"exp": int(time.time()) + seconds}
    signed = f"{token.split('.')[0]}.{_encode(json.dumps(claims).encode())}"
    signature = cluster.state / f"{secrets.token_hex(4)}.der"
    sign = ["dgst", "-sha256", "-sign", cluster.pki / "sa.key", "-out", signature]
    run("openssl", *sign, input=signed)
    lines = run("openssl", "asn1parse", "-inform", "DER", "-in", signature).stdout.splitlines()
    halves = [int(line.rpartition(":")[2], 16).to_bytes(32) for line in lines[1:]]
    return f"{signed}.{_encode(b''.join(halves))}"
