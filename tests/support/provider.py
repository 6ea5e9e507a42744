"""Runs tests/clients/provider, a real OpenID provider, with TLS on a free loopback port."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

import requests

from support.certificates import issue
from support.collector import TIMEOUT
from support.programs import BUILD, ROOT, free_port

# A client must escape these.
CLIENT_SECRET = "s3cret+/=:%41&"
USUAL = {"seconds": 3600, "refresh": True, "spoil": None, "down": False}


class Provider:
    """It has the clients `kiln`, with CLIENT_SECRET, and `public`. Refresh tokens work once."""

    def __init__(self, folder: Path) -> None:
        issue(folder, "provider", names="IP:127.0.0.1")
        port = free_port()
        self.issuer, self.authority = f"https://127.0.0.1:{port}", folder / "provider.pem"
        script = ROOT / "tests/clients/provider/provider.cjs"
        self.process = subprocess.Popen(
            ["node", script, str(port), self.authority, folder / "provider.key"],
            env={**os.environ, "NODE_PATH": str(BUILD / "clients/provider/node_modules")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> "Provider":
        self.set(**USUAL, accounts={}, redirects=[], algorithm="RS256", clientSecret=CLIENT_SECRET)
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.communicate(timeout=TIMEOUT)

    def set(self, **changes: Any) -> dict[str, int]:
        """Returns its counts. Setting `algorithm` replaces its key."""
        print(json.dumps(changes), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def log_in(self, url: str, name: str) -> dict[str, str]:
        """Goes where a browser would, and returns what the provider sends it back with."""
        with requests.Session() as browser:
            browser.trust_env, browser.verify = False, str(self.authority)
            while url.startswith(self.issuer + "/"):
                form = {"name": name} if "/interaction/" in url else {}
                answer = browser.get(url, params=form, allow_redirects=False, timeout=TIMEOUT)
                assert answer.is_redirect, answer.text
                url = urljoin(url, answer.headers["Location"])
        return dict(parse_qsl(urlsplit(url).query))
