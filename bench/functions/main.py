"""Measures Berth's functions and Ray's in turn, on one node and on two. Run it with `make bench-functions`.

Ray contacts an outside address whatever its settings, so all of this runs in namespaces with only
loopback, whose processes the kernel ends with it. With two agents, Berth is made to use TCP and TLS,
as it would between two machines.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
ISOLATED = "BERTH_BENCH_ISOLATED"

Environment = dict[str, str]
Figures = dict[str, float]

# Each has its title, its unit, and how many times faster Berth must be.
ROWS = {
    "start": ("start to first result, the cluster's start included", "s", 5),
    "join": ("the same, on a cluster that is running already", "s", 0),
    "function": ("an empty function, one at a time", "ms", 5),
    "functions": ("empty functions in bulk", "/s", 5),
    "method": ("a method, one at a time", "ms", 3),
    "methods": ("methods in bulk", "/s", 3),
    "instance": ("a new instance to its first answer", "ms", 2),
    "put": ("`put` of 100 MB", "ms", 1),
    "get": ("`get` of 100 MB", "ms", 1),
}


def isolate() -> None:
    if ISOLATED not in os.environ:
        prepare = 'ip link set lo up && hostname localhost && "$@"; exit'
        namespaces = ["--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        if os.geteuid() != 0:
            namespaces.append("--map-root-user")
        os.environ[ISOLATED] = "1"
        os.execvp("unshare", ["unshare", *namespaces, "sh", "-c", prepare, "sh", sys.executable, *sys.argv])
    listed = subprocess.run(["ip", "-json", "link", "show", "up"], capture_output=True, check=True).stdout
    if [link["ifname"] for link in json.loads(listed)] != ["lo"]:
        sys.exit(f"this network has more than loopback; unset {ISOLATED}")


@contextmanager
def running(command: list[str], environment: Environment, ready: str) -> Iterator[None]:
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as child,
    ):
        try:
            while ready not in (said := Path(log.name).read_text()):
                if child.poll() is not None:
                    sys.exit(f"{command} did not start:\n{said}")
                time.sleep(0.05)
            yield
        finally:
            child.terminate()


@contextmanager
def two_nodes(system: str, environment: Environment, home: Path) -> Iterator[Environment]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    with ExitStack() as stack:
        if system == "ray":
            start = [str(Path(sys.executable).with_name("ray")), "start", "--block", "--num-cpus", "1"]
            head = ["--head", "--port", str(port), "--include-dashboard", "false", "--disable-usage-stats"]
            for flags in (head, ["--address", address, "--resources", '{"far": 100}']):
                stack.enter_context(running(start + flags, environment, "block forever"))
            yield environment | {"RAY_ADDRESS": address}
        else:
            server = ["berth", "start", "--data-dir", f"{home}/server", "--master", "--no-agent", "--listen", address]
            stack.enter_context(running(server, environment, "is serving"))
            for node, resources in (("near", "cpu=1"), ("far", "cpu=1,far=100")):
                agent = ["berth", "start", "--data-dir", f"{home}/{node}", "--join", address, "--node-id", node]
                agent += ["--token-file", f"{home}/server/admin.token", "--resources", resources, "--run-as", "root"]
                stack.enter_context(running(agent, environment, "is up"))
            yield environment | {"BERTH_DATA_DIR": f"{home}/server"}


def measure(system: str, nodes: int, *arguments: str) -> Figures:
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        path = f"{HERE.parents[1] / 'bin'}:{os.environ['PATH']}"
        environment = {"PATH": path, "HOME": home, "TMPDIR": home, "PYTHONUNBUFFERED": "1"}
        environment |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
        begun = time.time()
        if nodes == 2:
            environment = stack.enter_context(two_nodes(system, environment, Path(home)))
        joined = time.time()
        command = [sys.executable, str(HERE / "measure.py"), system, str(nodes), *arguments]
        done = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True, timeout=900)
        if done.returncode:
            sys.exit(f"{system} failed:\n{done.stderr}")
        figures: Figures = json.loads(done.stdout.splitlines()[-1])
        first = figures.get("first result", 0)
        return figures | {"start": first - begun} | ({"join": first - joined} if nodes == 2 else {})


def compare(nodes: int, rounds: int, systems: list[str]) -> None:
    runs = [{system: measure(system, nodes) for system in systems} for _ in range(rounds)]
    print(f"\n| {'one node' if nodes == 1 else 'two agents'} | {' | '.join(systems)} | ratio | wanted |")
    print("|---" * (len(systems) + 3) + "|")
    for key, (title, unit, wanted) in ROWS.items():
        if key not in runs[0]["berth"]:
            continue
        medians = [statistics.median(run[system][key] for run in runs) for system in systems]
        ratio = medians[-1] / medians[0] if unit == "/s" else medians[0] / medians[-1]
        cells = [
            f"{median:,.0f} a second" if unit == "/s" else f"{float(f'{median:.3g}'):g} {unit}" for median in medians
        ]
        print(f"| {title} | {' | '.join(cells)} | {ratio:.1f}x | {f'{wanted}x' if wanted else ''} |", flush=True)


def soak(calls: int) -> None:
    memory = measure("berth", 1, str(calls))
    print(f"\n| resident memory | after {calls // 10:,} calls | after {calls:,} |\n|---|---|---|")
    for process in ("program", "pool's worker", "instance"):
        early, late = memory[f"{process} early"], memory[f"{process} late"]
        print(f"| {process} | {early:.1f} MiB | {late:.1f} MiB |")
        if late > early + 4:
            sys.exit(f"the memory of the {process} is not flat")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="*", default=[1, 2], choices=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of so many runs")
    parser.add_argument("--calls", type=int, default=1_000_000, help="for the check of memory; 0 skips it")
    parser.add_argument("--alone", action="store_true", help="leave Ray out")
    flags = parser.parse_args()
    isolate()
    for nodes in flags.nodes:
        compare(nodes, flags.rounds, ["berth"] if flags.alone else ["ray", "berth"])
    if flags.calls:
        soak(flags.calls)


if __name__ == "__main__":
    main()
