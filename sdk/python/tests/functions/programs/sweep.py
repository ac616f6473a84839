"""A parameter sweep. Each trial notes where it runs, and holds on until the file "go" appears."""

import itertools
import json
import os
import sys
import time
from pathlib import Path

import berth as yr


@yr.invoke(invoke_options=yr.InvokeOptions(retry_times=2))
def trial(data, rate, depth):
    Path(f"running-{os.environ['NODE_ID']}-{os.getpid()}").touch()
    while not Path("go").exists():
        time.sleep(0.01)
    return rate * depth * sum(data)


yr.init(yr.Config(route=sys.argv[1]))
data = yr.put(bytes([1]) * 1_000_000)
refs = [trial.invoke(data, rate, depth) for rate, depth in itertools.product(range(6), range(5))]
print(json.dumps(yr.get(refs)), flush=True)
