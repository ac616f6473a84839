"""Runs in a network namespace of its own, with a cluster off loopback. No route leads to the address of n2."""

import json
import os
import subprocess
import sys
from pathlib import Path

from lab import Lab, on

import berth as yr
from berth.functions import _dial, _session

NEAR, UNROUTED = "192.0.2.1", "198.51.100.1"

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
subprocess.run(["ip", "address", "add", f"{NEAR}/32", "dev", "lo"], check=True)
# On another machine it would not find the workers' Unix sockets.
_dial.Dialler._by_unix_socket = lambda *_: None

lab = Lab(Path(sys.argv[1]), NEAR, {"server": NEAR, "n1": NEAR, "n2": UNROUTED})
try:
    yr.init(lab.client)
    where = yr.invoke(lambda large: os.environ["NODE_ID"])
    pinned = [yr.InvokeOptions(schedule_affinities=on(node), min_instances=1) for node in ("n1", "n2")]
    answers = yr.get([where.options(options).invoke(bytes(1 << 20)) for options in pinned], 60)
    program = _session.active
    encrypted = [not remote.shares_memory() for lane in program.lanes() for remote in lane.remotes]
    print(json.dumps({"answers": answers, "encrypted": encrypted, "tunnelled": list(program.cluster.tunnelled)}))
finally:
    yr.finalize()
    lab.close()
