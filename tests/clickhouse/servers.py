"""Runs real ClickHouse engines on free ports, each with all of its state in one folder.

with Server(tmp_path / "clickhouse") as server, Collector(None, *server.flags) as collector:
    ...
"""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path
from xml.sax.saxutils import escape

import requests
from support.programs import BUILD, ROOT, free_port, host_port, wait_for

DEBIAN_SERVER = BUILD / "clickhouse/debian/usr/sbin/clickhouse-server"
CHDB = BUILD / "clickhouse/chdb"
ZOOKEEPER_JARS = ["zookeeper", "slf4j-nop", "metrics-core", "snappy-java"]
CLUSTER = "two-servers"


def xml(tree):
    """Elements from a dict. A list repeats its element."""
    if not isinstance(tree, dict):
        return escape(str(tree))
    return "".join(
        f"<{name}>{xml(each)}</{name}>"
        for name, value in tree.items()
        for each in (value if isinstance(value, list) else [value])
    )


class Process:
    """A restart keeps the ports and the data."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *exception):
        self.kill()

    def spawn(self, *command, **options):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.folder, **options
            )

    def start(self):
        self.launch()
        return self.wait()

    def wait(self):
        def ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            return self.answers()

        wait_for(ready, f"answer from {self.folder}", interval=0.05)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None


class Engine(Process):
    """Speaks ClickHouse's HTTP interface."""

    def __init__(self, folder, host="127.0.0.1", password=""):
        super().__init__(folder)
        self.port = free_port()
        self.url = f"http://{host_port(host, self.port)}"
        self.flags = ["--clickhouse", self.url]
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.auth = (b"default", password.encode())

    def sql(self, statement):
        reply = self.session.post(self.url, data=statement.encode(), timeout=600)
        assert reply.ok, reply.text
        return reply.text.strip()

    def answers(self):
        with contextlib.suppress(requests.ConnectionError):
            return self.sql("SELECT 1")


class Server(Engine):
    """Debian's server. `tls` is a certificate's file and its key's. `prefix` is a command to run
    the server under."""

    def __init__(self, folder, host="127.0.0.1", password="", tls=None, prefix=()):
        super().__init__(folder, host, password)
        self.prefix = prefix
        self.users = {
            "profiles": {"default": {"background_pool_size": 4}},
            "quotas": {"default": ""},
            "users": {
                "default": {
                    "password": password,
                    "networks": {"ip": "::/0"},
                    "profile": "default",
                    "quota": "default",
                }
            },
        }
        self.config = {
            "logger": {"level": "warning", "console": 1},
            "listen_host": host,
            "http_port": self.port,
            "path": f"{self.folder}/data/",
            "tmp_path": f"{self.folder}/tmp/",
            "users_config": "users.xml",
            "mark_cache_size": 1 << 30,
            "timezone": "UTC",
        }
        if tls:
            self.config["https_port"] = port = free_port()
            files = {"certificateFile": tls[0], "privateKeyFile": tls[1]}
            self.config["openSSL"] = {"server": files | {"verificationMode": "none"}}
            self.tls_url = f"https://{host}:{port}"

    def launch(self):
        (self.folder / "users.xml").write_text(xml({"yandex": self.users}))
        (self.folder / "config.xml").write_text(xml({"yandex": self.config}))
        self.spawn(*self.prefix, DEBIAN_SERVER, f"--config-file={self.folder}/config.xml")


class Current(Engine):
    """The current release, as the library chdb behind chdb_http.py."""

    def launch(self):
        shim = ROOT / "tests/clickhouse/chdb_http.py"
        self.spawn(sys.executable, shim, str(self.port), env={**os.environ, "PYTHONPATH": CHDB})


class ZooKeeper(Process):
    def __init__(self, folder):
        super().__init__(folder)
        self.port = free_port()

    def launch(self):
        (self.folder / "zoo.cfg").write_text(
            f"dataDir={self.folder}\nclientPortAddress=127.0.0.1\nclientPort={self.port}\n"
            "tickTime=500\nforceSync=no\npreAllocSize=1024\nadmin.enableServer=false\n"
        )
        jars = ":".join(f"/usr/share/java/{name}.jar" for name in ZOOKEEPER_JARS)
        main = "org.apache.zookeeper.server.ZooKeeperServerMain"
        options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m"]
        self.spawn("java", *options, "-cp", jars, main, "./zoo.cfg")

    def answers(self):
        # A connection that comes while it starts may never be answered.
        address = ("127.0.0.1", self.port)
        with contextlib.suppress(OSError), socket.create_connection(address, timeout=1) as s:
            s.sendall(b"srvr")
            return b"Mode:" in s.makefile("rb").read()


class Shards(contextlib.ExitStack):
    """Debian's server as two shards of replicated tables, or as two replicas of one shard.
    Collectors talk to the first."""

    def __init__(self, folder, replicas=False):
        super().__init__()
        self.keeper = ZooKeeper(folder / "zookeeper")
        self.servers = [Server(folder / f"shard-{number}") for number in (1, 2)]
        self.url, self.sql = self.servers[0].url, self.servers[0].sql
        self.flags = [*self.servers[0].flags, "--clickhouse-cluster", CLUSTER]

        ports = [free_port() for _ in self.servers]
        hosts = [{"host": "127.0.0.1", "port": port} for port in ports]
        shards = [
            {"internal_replication": "true", "replica": each}
            for each in ([hosts] if replicas else hosts)
        ]
        for number, server in enumerate(self.servers):
            server.config |= {
                "tcp_port": ports[number],
                "interserver_http_host": "127.0.0.1",
                "interserver_http_port": free_port(),
                "remote_servers": {CLUSTER: {"shard": shards}},
                "zookeeper": {"node": {"host": "127.0.0.1", "port": self.keeper.port}},
                "macros": {"shard": 0 if replicas else number, "replica": number},
                "distributed_ddl": {"path": "/clickhouse/ddl"},
            }

    def __enter__(self):
        with contextlib.ExitStack() as starting:
            for each in (self.keeper, *self.servers):
                starting.enter_context(each)
            self.push(starting.pop_all())
        return self
