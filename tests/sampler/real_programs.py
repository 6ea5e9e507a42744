"""Keeps other people's programs busy, for the agent's benchmark. Each is a shell script."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cluster.harness.cluster import HERE, TOOLS
from support.programs import free_port, run

from sampler.driver import WORKLOADS

KUBERNETES = TOOLS / "kubernetes/bin"
ZLIB_EXAMPLE = Path("/usr/share/doc/zlib1g-dev/examples/enough.c")

REGEX_SOURCE = """
#include <regex>
static void match() {
    for (int i = 0; i < 20; i++)
        std::regex_search(std::string(200, 'a') + "@b.c", std::regex("([a-z]+)@([a-z]+)[.]c"));
}
__attribute__((section("matchers"), used)) static void (*entry)() = match;
"""

MATCHERS_MAIN = """
extern void (*__start_matchers[])(), (*__stop_matchers[])();
int main() { for (;;) for (auto f = __start_matchers; f < __stop_matchers; f++) (*f)(); }
"""

QUERY = (
    "create table t as with recursive n(i) as (select 1 union all select i + 1 from n limit 200000)"
    " select i, hex(randomblob(8)) h from n; create index x on t(h);"
    + "select count(*), max(a.h || b.h) from t a join t b on a.h = b.h group by a.i % 97;"
    * 20
)

# Each of these waits for input that never comes, once it has had a little.
FILTERS = """b2sum base32 base64 basenc:--base16 bash:-n cat cksum cmp:/dev/zero comm:-:/dev/null
cut:-c1 dash:-n dd diff:-:/dev/null expand factor fmt fold grep:x gzip head:-n9999999999 iconv
join:-:/dev/null md5sum mawk:1 nl od paste perl:-ne1 pr rev sed:p sha1sum sha224sum sha256sum
sha384sum sha512sum shuf sort sum tac tail tee tr:a:b unexpand uniq wc"""


def forever(command: str) -> str:
    return f"while :; do {command}; done"


def compiler(folder: Path, name: str) -> str:
    (folder / "regex.cc").write_text(REGEX_SOURCE)
    return forever(f"{name} -O2 -S -o /dev/null {folder}/regex.cc")


def redis(folder: Path) -> str:
    socket = folder / f"redis-{free_port()}"
    load = f"redis-benchmark -q -s {socket} -P 64 -n 400000 -r 10000 -t set,get,lpush,lpop,zadd"
    return f"redis-server --port 0 --unixsocket {socket} --save '' & {forever(load)}"


def api_server(folder: Path) -> str:
    run(HERE / "tools.sh", timeout=900)
    client, peer, port = (free_port() for _ in range(3))
    home = folder / f"kube-{port}"
    home.mkdir()
    run("openssl", "genrsa", "-out", home / "key", "2048")
    (home / "tokens").write_text("bench,bench,1,system:masters\n")
    urls = " ".join(
        f"https://127.0.0.1:{port}/{path}" for path in ["metrics", "api/v1/services"] * 50
    )
    return f"""cd {home}
        {KUBERNETES}/etcd --listen-peer-urls http://127.0.0.1:{peer} \
            --listen-client-urls http://127.0.0.1:{client} \
            --advertise-client-urls http://127.0.0.1:{client} &
        {KUBERNETES}/kube-apiserver --etcd-servers http://127.0.0.1:{client} --cert-dir . \
            --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port} \
            --endpoint-reconciler-type none --token-auth-file tokens --service-account-issuer x \
            --service-account-key-file key --service-account-signing-key-file key &
        {forever(f"curl -sk --noproxy '*' -H 'Authorization: Bearer bench' {urls} || sleep 1")}"""


def programs(folder: Path) -> dict[str, str]:
    """Scripts, by the name of the process to look at."""
    text = run("gcc", "-print-prog-name=cc1plus").stdout.strip()
    script = "for (;;) JSON.parse(JSON.stringify(Array.from({length: 1e4}, (_, i) => ({i}))))"
    return {
        "xz": forever(f"xz -T1 -c {text}"),
        "sqlite3": forever(f'sqlite3 :memory: "{QUERY}"'),
        "redis-server": redis(folder),
        "cc1plus": compiler(folder, "g++"),
        "clang++": compiler(folder, "clang++"),
        "node": f"node -e '{script}'",
        "kube-apiserver": api_server(folder),
    }


def crowd(folder: Path) -> str:
    """More than 100 processes of more than 50 executables."""
    busy = programs(folder)
    filters = [command.replace(":", " ") for command in FILTERS.split()]
    idle = [f"(seq 50000; exec sleep 600) | {command}" for command in filters]
    return "".join(f"({script}) &\n" for script in [*busy.values(), *idle]) + "wait"


def with_and_without_frame_pointers(folder: Path) -> dict[str, tuple[list, list]]:
    """Commands for a build with no frame pointers, and for one with. Go always keeps them."""
    flags = {"omit": "-fomit-frame-pointer", "keep": "-fno-omit-frame-pointer"}
    for name, flag in flags.items():
        run("gcc", "-O2", flag, ZLIB_EXAMPLE, "-o", folder / f"enough-{name}")
    go_source = Path(run("go", "env", "GOROOT").stdout.strip()) / "src"
    gofmt = ["/bin/sh", "-c", forever(f"{shutil.which('gofmt')} -l {go_source}/ >/dev/null 2>&1")]
    return {
        "zlib's enough": tuple([folder / f"enough-{name}", 400, 9, 15] for name in flags),
        "gofmt": (gofmt, gofmt),
        # Ours, and deep enough that what each sample costs anyway does not hide the frames.
        "100 deep": tuple([WORKLOADS / name, "deep", 100] for name in ("shapes", "shapes-fp")),
    }


def large_binary(folder: Path, megabytes: int) -> Path:
    """Many copies of libstdc++'s regex engine, each with its debug information, run in turn."""
    (folder / "regex.cc").write_text(REGEX_SOURCE)
    (folder / "main.cc").write_text(MATCHERS_MAIN)
    run("g++", "-O2", "-g", "-fno-gnu-unique", "-c", "regex.cc", cwd=folder, timeout=600)
    run("ld", "-r", "--force-group-allocation", "regex.o", "-o", "copy.o", cwd=folder)
    run("objcopy", "--wildcard", "--localize-symbol=*", "copy.o", cwd=folder)

    def link(copies: int) -> int:
        run("g++", "main.cc", *["copy.o"] * copies, "-o", "large", cwd=folder, timeout=600)
        return (folder / "large").stat().st_size

    link(megabytes * 10**6 // (link(2) - link(1)) + 1)
    return folder / "large"


def short_lived(folder: Path, count: int) -> str:
    """Runs `count` distinct copies of xz, each deleted afterwards, counting in the file `done`."""
    copy = f"{folder}/xz-$n"
    step = f"cp {shutil.which('xz')} {copy}; echo $n >>{copy}; seq 20000 | {copy}; rm {copy}"
    return f"for n in $(seq {count}); do {step}; echo $n >{folder}/done; done; sleep 600"


@contextmanager
def paused(script: str, cpu: int | None = None) -> Iterator[subprocess.Popen]:
    """A shell that runs the script once its input is closed. All that it starts ends with it."""
    pin = [] if cpu is None else ["taskset", "-c", str(cpu)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [*pin, "sh", "-c", f"read _; {script}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **quiet) as shell:
        try:
            yield shell
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
