"""Usage: chdb_http.py PORT

Serves as much of ClickHouse's HTTP interface as the collector uses, over the library chdb. The data
is in the working directory, and so is any config.xml.
"""

import queue
import re
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import chdb

HTTP_ONLY = {"query", "database", "wait_end_of_query", "buffer_size", "default_format"}
ADDRESS = "data?config-file=config.xml" if Path("config.xml").exists() else "data"
idle = queue.SimpleQueue()


def execute(statement, database, settings, output_format):
    try:
        connection, changed = idle.get_nowait()
    except queue.Empty:
        connection, changed = chdb.connect(ADDRESS), {}
    try:
        values = dict.fromkeys(changed, "DEFAULT") | settings
        if settings != changed:
            connection.query("SET " + ", ".join(f"{k} = {v}" for k, v in values.items()))
            changed = settings
        connection.query(f"USE {database}")
        return connection.query(statement, output_format).bytes()
    finally:
        idle.put((connection, changed))


def answer(params, body):
    settings = {name: f"'{value}'" for name, value in params.items() if name not in HTTP_ONLY}
    settings.pop("readonly", None)  # it could not be undone for the connection's next request
    output_format = params.get("default_format", "TabSeparated")
    database = params.get("database", "default")
    if "query" not in params:
        return execute(body.decode(), database, settings, output_format)
    with tempfile.NamedTemporaryFile() as rows:
        rows.write(body)
        rows.flush()
        insert = re.sub(r" FORMAT ", f" FROM INFILE '{rows.name}' FORMAT ", params["query"])
        return execute(insert, database, settings, output_format)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            status, reply = 200, answer(dict(parse_qsl(urlsplit(self.path).query)), body)
        except RuntimeError as error:
            status, reply = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
