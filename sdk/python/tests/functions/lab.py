"""A cluster of two agents, whose processes a test may kill. Unless it is given addresses, all of it is on loopback."""

import os
import pwd
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import berth as yr

BINARY = os.environ.get("BERTH_TEST_BINARY", "")
NODES = {"n1": '{"role": "front"}', "n2": '{"role": "back"}'}
LIVE = [yr.State.PENDING, yr.State.PLACED, yr.State.RUNNING, yr.State.UNKNOWN]


def until(condition, within=60):
    """Gives the first true value of a function."""
    deadline = time.monotonic() + within
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.02)
    return value


def on(node):
    return [yr.Affinity(yr.AffinityKind.RESOURCE, yr.AffinityType.REQUIRED, f"NODE_ID={node}")]


def has_ended(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    return True


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("BERTH_")}


class Lab:
    """Each node has one CPU, and so room for two workers of the default size."""

    def __init__(self, directory, host="127.0.0.1", advertised=None):
        self.advertised = advertised or {}
        self.directory = directory
        self.processes = {}
        with socket.create_server((host, 0)) as probe:
            self.address = f"{host}:{probe.getsockname()[1]}"
        self.start("server")
        self.token = (directory / "server/admin.token").read_text().strip()
        self.client = yr.Client(self.address, self.token)
        for node in NODES:
            self.start(node)

    def start(self, name):
        if name == "server":
            flags = ["--master", "--no-agent", "--listen", self.address, "--down-after", "5s"]
            flags += ["--reserve-after", "100ms"]
        else:
            flags = ["--join", self.address, "--token-file", self.directory / "server/admin.token", "--node-id", name]
            flags += ["--resources", "cpu=1,memory=16Gi,gpu=1", "--run-as", pwd.getpwuid(os.geteuid()).pw_name]
        if name in self.advertised:
            flags += ["--advertise", self.advertised[name]]
        with open(self.directory / f"{name}.log", "ab") as log:
            process = self.processes[name] = subprocess.Popen(
                [BINARY, "start", "--data-dir", self.directory / name, *flags],
                env=clean_environment() | {"INIT_LABELS": NODES.get(name, "{}")},
                stdout=subprocess.PIPE,
                stderr=log,
            )
        assert process.stdout.readline(), (self.directory / f"{name}.log").read_text()

    def kill(self, name):
        with self.processes.pop(name) as process:
            process.send_signal(signal.SIGKILL)

    def environment(self, token=None):
        return clean_environment() | {"BERTH_ADDR": self.address, "BERTH_TOKEN": token or self.token}

    def new_user(self, name, **caps):
        request = {"name": name, "role": "user", "caps": {"resources": caps}}
        return yr.Client(self.address, self.client._channel.call("CreateToken", request)["secret"])

    def live(self):
        return list(self.client.instances(states=LIVE))

    def reset(self):
        """Starts what a test has killed, and stops what it has left."""
        for name in ["server", *NODES]:
            if name not in self.processes:
                self.start(name)
        for job in self.client.jobs(states=LIVE):
            self.client.job(f"@{job.id}").stop(force=True)
        until(lambda: not self.live() and all(node.state == "UP" for node in self.client.nodes()))

    def close(self):
        try:
            self.reset()
        finally:
            self.client.close()
            for name in list(self.processes):
                self.kill(name)
