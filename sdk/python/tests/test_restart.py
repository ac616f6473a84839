import getpass
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import berth as yr


@contextmanager
def server(data_dir, agent=("--no-agent",)):
    """Starts on a new port each time, and ends as in a crash."""
    flags = ["--master", *agent, "--listen", "127.0.0.1:0", "--data-dir", data_dir]
    with subprocess.Popen([os.environ["BERTH_TEST_BINARY"], "start", *flags], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


def test_a_wait_outlasts_a_crash_of_the_server(tmp_path):
    with ThreadPoolExecutor() as pool:
        with server(tmp_path):
            client = yr.Client(data_dir=tmp_path)
            job = client.hold(yr.InvokeOptions(schedule_timeout=None))
        waited = pool.submit(job.wait, 120)
        with server(tmp_path), client:
            job.stop()
            assert waited.result().state is yr.State.STOPPED


def test_an_instance_that_its_node_could_not_start_is_not_the_jobs_failure(tmp_path):
    records, away = tmp_path / "instances", tmp_path / "away"
    with server(tmp_path, ["--run-as", getpass.getuser()]), yr.Client(data_dir=tmp_path) as client:
        # With a file in the way, the agent can make no record of an instance.
        records.rename(away)
        records.touch()
        job = client.submit(["echo", "ran"])
        deadline = time.monotonic() + 60
        while not next(client.nodes()).fault:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        records.unlink()
        away.rename(records)
        assert job.wait(60).state is yr.State.SUCCEEDED
        assert job.output() == "ran\n"
        assert {instance.state for instance in job.instances()} == {yr.State.LOST, yr.State.SUCCEEDED}
