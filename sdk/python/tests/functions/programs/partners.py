"""One detector on each node, each with exactly one partner. It answers each line of input with where they are."""

import json
import os
import sys

import berth as yr


class Member:
    def look(self):
        return os.environ["NODE_ID"], os.getpid()


def create(label, *operators):
    options = yr.InvokeOptions(cpu=300, labels=[label], recover_retry_times=2, retry_times=1)
    rule = yr.Affinity(yr.AffinityKind.INSTANCE, yr.AffinityType.REQUIRED, list(operators), yr.AffinityScope.NODE)
    options.schedule_affinities = [rule]
    return [yr.instance(Member).options(options).invoke() for _ in range(2)]


def lacks(key):
    return yr.LabelOperator(yr.OperatorType.LABEL_NOT_EXISTS, key)


yr.init(yr.Config(route=sys.argv[1]))
detectors = create("detector", lacks("detector"))
partners = create("partner", lacks("partner"), yr.LabelOperator(yr.OperatorType.LABEL_EXISTS, "detector"))
for _ in sys.stdin:
    places = [sorted(yr.get([member.look.invoke() for member in kind])) for kind in (detectors, partners)]
    print(json.dumps(places), flush=True)
