"""nginx on a free loopback port, with one location: /kiln/."""

import subprocess
from contextlib import contextmanager

from support.programs import free_port, wait_for


@contextmanager
def nginx(folder, location, upstream=""):
    port = free_port()
    paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off;"
        + "".join(f"{name}_temp_path {folder}/{name};" for name in paths)
        + f"{upstream} server {{ listen 127.0.0.1:{port}; location /kiln/ {{ {location} }} }} }}"
    )
    url = f"http://127.0.0.1:{port}/kiln/"
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            wait_for(lambda: (folder / "pid").exists(), "nginx")
            yield url
        finally:
            process.terminate()


UPGRADES = """proxy_http_version 1.1; proxy_set_header Host $http_host;
    proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"""
