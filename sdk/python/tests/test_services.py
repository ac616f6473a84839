import dataclasses
import pickle
from contextlib import closing
from pathlib import Path

import pytest

import berth as yr


def test_a_service_gets_endpoints_and_outlives_a_bad_version(client: yr.Client, tmp_path: Path) -> None:
    opts = yr.InvokeOptions(name="py-web", restart="always", ports={"http": 0}, workdir=tmp_path, ready="exec:cat up")
    job = client.submit(["sleep", "600"], opts)
    with closing(job.watch_endpoints()) as lists:
        assert next(lists) == []
        with pytest.raises(yr.TimedOutError, match="still not ready"):
            job.wait_ready(0)
        (tmp_path / "up").touch()
        assert job.wait_ready(60).ready == 1
        (instance,) = job.instances()
        assert instance.ready
        assert next(lists) == job.endpoints() == [yr.Endpoint(0, instance.node, instance.address, instance.ports)]

    client.submit(["sh", "-c", "echo broken; exit 3"], dataclasses.replace(opts, ready="exec:false"))
    with pytest.raises(yr.NotReadyError, match="py-web did not become ready") as caught:
        job.wait_ready(60)
    error = pickle.loads(pickle.dumps(caught.value))
    assert [piece.data for piece in job.logs() if piece.instance == error.failed_instance] == [b"broken\n"]
    assert error.status.rollout.state in ("ROLLING_BACK", "ROLLED_BACK")
    assert job.endpoints()[0].ports == instance.ports


def test_a_rollback_returns_to_the_version_before(client: yr.Client) -> None:
    opts = yr.InvokeOptions(name="py-held", restart="always")
    job = client.hold(opts)
    assert client.hold(dataclasses.replace(opts, labels=["new"])).status().version == 2
    assert job.rollback().version == 1
    assert job.wait_ready(60).version == 1
