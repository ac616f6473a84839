"""sdk/proxies.json keeps every SDK reading the proxy variables as the CLI does."""

import json
import os
import re
from pathlib import Path

import pytest

import berth as yr
from berth import _address, _proxy

CASES = json.loads((Path(__file__).parents[2] / "proxies.json").read_text("utf-8"))
BEHIND = "berth.invalid"


@pytest.mark.parametrize("case", CASES)
def test_a_proxy_is_chosen_as_the_cli_chooses_it(case):
    (server,) = _address.parse_all(case["server"], "the test")
    if case["via"] == "refused":
        with pytest.raises(yr.InvalidError, match="HTTPS_PROXY") as caught:
            _proxy.find(server, case["env"])
        assert "secret" not in str(caught.value)
    else:
        proxy = _proxy.find(server, case["env"])
        assert (str(proxy.address).removeprefix("http://") if proxy else "direct") == case["via"]


@pytest.fixture
def through(monkeypatch):
    def connect(proxy, addr=BEHIND, token="BERTH_TEST_TLS_TOKEN"):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        monkeypatch.setenv("NO_PROXY", "other.invalid")
        return yr.Client(addr, os.environ.get(token, token))

    return connect


def test_it_carries_calls_and_logs_to_a_server_that_proves_itself(through):
    with through(os.environ["BERTH_TEST_PROXY"]) as c:
        assert c.submit(["printenv", "BERTH_NODE"]).output() == "t1\n"
    with through(os.environ["BERTH_TEST_PROXY"], token="BERTH_TOKEN") as c, pytest.raises(yr.UntrustedError):
        list(c.nodes())


@pytest.mark.parametrize("pinned", [True, False])
def test_it_is_named_when_it_fails(through, pinned):
    # A token that names no authority needs no first look at the chain, so urllib3 makes the only tunnel.
    token = os.environ["BERTH_TEST_TLS_TOKEN"]
    token = token if pinned else token.rpartition("_")[0]
    wrong = re.sub("//.*@", "//ann:wrong@", os.environ["BERTH_TEST_PROXY"])
    for proxy, cause in [(wrong, "407"), (os.environ["BERTH_TEST_DEAD_ADDR"], "refused")]:
        with through(proxy, token=token) as c, pytest.raises(yr.UnreachableError, match=f"HTTPS_PROXY.*{cause}") as e:
            list(c.nodes())
        assert "wrong" not in str(e.value)


def test_loopback_is_never_proxied(through):
    with through(os.environ["BERTH_TEST_DEAD_ADDR"], os.environ["BERTH_TEST_TLS_ADDR"]) as c:
        assert [n.id for n in c.nodes()] == ["t1"]
