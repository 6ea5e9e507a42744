"""php-fpm and Apache as in a container: as nobody, with their own PIDs and a read-only root."""

import socket
import struct
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.programs import free_port, wait_for
from support.recording import started

from runtimes.php import WORKLOADS, home, settings

# The shell stays, as the first process, so that all end with it.
ENTER = """
root=$1 workloads=$2 scratch=$3; shift 3
mount --bind "$root" "$root" && mount -o remount,bind,ro "$root" &&
mount --rbind /dev "$root/dev" && mount --bind -o ro "$workloads" "$root/srv" &&
mount --bind "$scratch" "$root/tmp" && chroot --userspec=65534:65534 "$root" "$@"
exit
"""
FPM = """
error_log = /tmp/log
[shop]
listen = /tmp/socket
pm = static
pm.max_children = 1
pm.max_requests = {requests}
"""
APACHE = """
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule php_module /usr/lib/apache2/modules/libphp{version}.so
ServerName shop
ServerLimit 1
StartServers 1
MinSpareServers 1
MaxRequestWorkers 1
Listen 127.0.0.1:{port}
PidFile /tmp/pid
ErrorLog /tmp/log
DocumentRoot /srv
PHPIniDir /tmp
SetHandler application/x-httpd-php
"""
BEGIN, PARAMETERS, INPUT = 1, 4, 5  # kinds of FastCGI record
SHOP_EXTENSIONS = ["ctype", "mbstring", "iconv"]


def record(kind, content=b""):
    return struct.pack(">BBHHH", 1, kind, 1, len(content), 0) + content


class Server:
    def __init__(self, pid, scratch, port):
        self.pid, self.scratch, self.port = pid, scratch, port

    def connect(self):
        if self.port:
            return socket.create_connection(("127.0.0.1", self.port))
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(self.scratch / "socket"))
        except OSError:
            connection.close()
            raise
        return connection

    def is_listening(self):
        try:
            self.connect().close()
        except OSError:
            return False
        return True

    def send(self, script, query=""):
        """Starts a request, and returns its connection."""
        connection = self.connect()
        if self.port:
            connection.sendall(f"GET /{script}?{query} HTTP/1.0\r\n\r\n".encode())
            return connection
        values = {"SCRIPT_FILENAME": f"/srv/{script}", "QUERY_STRING": query}
        values |= {"REQUEST_METHOD": "GET", "REQUEST_URI": "/"}
        pairs = b"".join(bytes([len(k), len(v)]) + (k + v).encode() for k, v in values.items())
        start = record(BEGIN, struct.pack(">H6x", 1)) + record(PARAMETERS, pairs)
        connection.sendall(start + record(PARAMETERS) + record(INPUT))
        return connection

    def get(self, script, query=""):
        with self.send(script, query) as connection, connection.makefile("rb") as stream:
            answer = stream.read()
        assert answer and b"PHP message" not in answer and b" 500 " not in answer, answer


@contextmanager
def serving(kind, version, mode, extensions=(), requests=0):
    """`kind` is fpm or apache. php-fpm replaces its worker after `requests`, unless that is 0."""
    root = home(version).resolve()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch, port = Path(name), free_port() if kind == "apache" else None
        scratch.chmod(0o777)
        lines = [*settings(version, mode, extensions), "max_execution_time=0", "log_errors=1"]
        lines += [] if mode != "plain" else ["opcache.enable=0"]
        (scratch / "php.ini").write_text("\n".join(lines).replace(str(home(version)), ""))
        if port:
            (scratch / "server").write_text(APACHE.format(version=version, port=port))
            command = ["/usr/sbin/apache2", "-DFOREGROUND", "-d", "/tmp", "-f", "/tmp/server"]
        else:
            (scratch / "server").write_text(FPM.format(requests=requests))
            command = [f"/usr/sbin/php-fpm{version}", "-F", "-c", "/tmp", "-y", "/tmp/server"]
        isolated = ["setpriv", "--pdeathsig", "KILL"]
        isolated += ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", ENTER, "sh"]
        with started(
            *isolated, root, WORKLOADS, scratch, *command, start_new_session=True
        ) as process:
            server = Server(process.pid, scratch, port)
            wait_for(lambda: process.poll() is not None or server.is_listening(), kind)
            assert process.poll() is None, f"{kind} did not start"
            yield server
