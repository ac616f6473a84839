"""An instance pinned by a node's label. It answers each line of input with where it is."""

import json
import os
import sys

import berth as yr


@yr.instance
class Probe:
    def __init__(self):
        self.calls = 0

    def look(self):
        self.calls += 1
        labels = json.loads(os.environ["INIT_LABELS"])
        return {"node": os.environ["NODE_ID"], "labels": labels, "pid": os.getpid(), "calls": self.calls}


yr.init(yr.Config(route=sys.argv[1]))
at_back = yr.LabelOperator(yr.OperatorType.LABEL_IN, "role", ["back"])
options = yr.InvokeOptions(recover_retry_times=1, retry_times=1)
options.schedule_affinities = [yr.Affinity(yr.AffinityKind.RESOURCE, yr.AffinityType.REQUIRED, [at_back])]
probe = Probe.options(options).invoke()
for _ in sys.stdin:
    try:
        print(json.dumps(yr.get(probe.look.invoke())), flush=True)
    except RuntimeError as error:
        print(json.dumps({"error": str(error)}), flush=True)
