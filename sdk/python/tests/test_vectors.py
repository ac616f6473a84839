"""The same options give the same request as in the other SDKs."""

import copy
import dataclasses
import json
import os
import pickle
import re
from contextlib import nullcontext
from pathlib import Path

import pytest

import berth as yr
from berth._channel import Channel

TEXT = (Path(__file__).parents[2] / "vectors.json").read_text("utf-8")
TEXT = TEXT.replace("registry.invalid/app:1", os.environ["BERTH_TEST_IMAGE"])
VECTORS = {v["name"]: v for v in json.loads(TEXT.replace('"/caller"', '"/"'))}


def snake(fields):
    return {re.sub("[A-Z]", lambda m: "_" + m[0].lower(), name): value for name, value in fields.items()}


def selector(fields, name):
    operators = [
        yr.LabelOperator(yr.OperatorType[o["op"]], o["key"], o.get("values", ())) for o in fields.pop(name, ())
    ]
    return fields.pop("selector", operators)


def options(given):
    opts = yr.InvokeOptions()
    for name, value in snake(given).items():
        if name == "affinities":
            for a in map(snake, value):
                kind, strength = yr.AffinityKind[a.pop("kind")], yr.AffinityType[a.pop("type")]
                opts.schedule_affinities.append(yr.Affinity(kind, strength, selector(a, "operators"), **a))
        elif name in ("limits", "spread"):
            make = yr.Limit if name == "limits" else yr.Spread
            setattr(opts, name, [make(match=selector(f, "match"), **f) for f in map(snake, value)])
        elif name == "registry_login":
            opts.registry_login = yr.RegistryLogin(**snake(value))
        elif name.endswith("_ms"):
            setattr(opts, name.removesuffix("_ms"), value / 1000)
        else:
            setattr(opts, name, value)
    return opts


@pytest.fixture
def sent(monkeypatch):
    """Gives a function that returns what a submission sends. The server sees it as a dry run."""
    requests, call = [], Channel.call

    def dry(self, method, request):
        requests.append(json.loads(json.dumps(request)))
        return call(self, method, request | {"dryRun": True})

    def send(command, opts):
        # The test registry knows no tokens.
        has_token = opts.registry_login and opts.registry_login.registry_token
        with yr.Client() as c, pytest.raises(yr.DeniedError) if has_token else nullcontext():
            c.hold(opts) if command is None else c.submit(command, opts)
        assert requests[-1].pop("requestId")
        return requests[-1]

    monkeypatch.setattr(Channel, "call", dry)
    monkeypatch.chdir("/")
    return send


@pytest.fixture(scope="module")
def parents() -> None:
    """The server refuses to wait for a job that it does not know."""
    with yr.Client() as c:
        for vector in VECTORS.values():
            for name in vector["options"].get("after", []) + vector["options"].get("afterAny", []):
                c.hold(yr.InvokeOptions(name=name)).stop()


@pytest.mark.usefixtures("parents")
@pytest.mark.parametrize("name", VECTORS)
def test_vector(name, sent):
    vector = VECTORS[name]
    assert sent(vector.get("command"), options(vector["options"])) == vector["request"]


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        dataclasses.replace,
        lambda opts: pickle.loads(pickle.dumps(opts)),
        lambda opts: yr.InvokeOptions(**dataclasses.asdict(opts)),
    ],
)
def test_a_copy_knows_whether_the_time_out_was_set(duplicate, sent):
    unset, chosen = duplicate(yr.InvokeOptions()), duplicate(yr.InvokeOptions(schedule_timeout=30))
    assert unset.schedule_timeout == chosen.schedule_timeout == 30
    assert sent(["true"], unset) == VECTORS["defaults"]["request"]
    assert sent(["true"], chosen) == VECTORS["a schedule time-out that equals the default"]["request"]


def source_example(kind):
    """Both keys, or the third: the first rule has a list of operators and the second a bare one."""
    both = [yr.LabelOperator(yr.OperatorType.LABEL_EXISTS, key) for key in ("key1", "key2")]
    third = yr.LabelOperator(yr.OperatorType.LABEL_EXISTS, "key3")
    opts = yr.InvokeOptions()
    opts.schedule_affinities = [
        yr.Affinity(kind, yr.AffinityType.REQUIRED, both),
        yr.Affinity(kind, yr.AffinityType.REQUIRED, third),
    ]
    return opts


@pytest.mark.parametrize("kind", yr.AffinityKind)
def test_openyuanrongs_forms_send_their_vector(kind, sent):
    assert sent(["true"], source_example(kind)) == VECTORS[f"source/python-{kind.name.lower()}"]["request"]


def feasible(client, opts):
    return {n.node for n in client.explain(opts).nodes if n.feasible}


def test_openyuanrongs_resource_example(client):
    opts = source_example(yr.AffinityKind.RESOURCE)
    assert feasible(client, opts) == {"n2", "n3"}
    assert client.submit(["printenv", "BERTH_NODE"], opts).output() == "n2\n"


def test_openyuanrongs_instance_example(client, place):
    opts = source_example(yr.AffinityKind.INSTANCE)
    assert feasible(client, opts) == set(), "the nodes' attributes of those names must not count"
    for node, label in [("n1", "key1"), ("n4", "key1:x"), ("n4", "key2")]:
        place(yr.Affinity(yr.AffinityKind.RESOURCE, yr.AffinityType.REQUIRED, f"NODE_ID={node}"), labels=[label])
    assert client.submit(["printenv", "BERTH_NODE"], opts).output() == "n4\n"
    assert place(labels=["key3"]) == "n2"
    assert feasible(client, opts) == {"n2", "n4"}
