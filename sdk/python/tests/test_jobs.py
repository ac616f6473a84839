import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from rules import on

import berth as yr
from berth._channel import Channel


def test_a_failed_command_is_a_status_and_no_error(client):
    opts = yr.InvokeOptions(env={"WORD": "grüß"}, workdir=Path("/"))
    job = client.submit([Path("/bin/sh"), "-c", "echo $WORD $PWD; printf '\\377' >&2; exit 3"], opts)
    status = job.wait(60)
    assert (status.state, status.exit_code) == (yr.State.FAILED, 3)
    assert job.output() == "grüß /\n"
    assert [o.data for o in job.logs() if o.stderr] == [b"\xff"]


def test_a_tail_has_the_last_lines_and_reports_no_loss(client):
    job = client.submit(["seq", "100"])
    job.wait(60)
    pieces = list(job.logs(tail=2))
    assert b"".join(piece.data for piece in pieces) == b"99\n100\n"
    assert not any(piece.dropped for piece in pieces)


def test_lists_are_filtered(client):
    failed, fine = client.submit(["false"]), client.submit(["true"])
    failed.wait(60)
    fine.wait(60)
    ids = {status.id for status in client.jobs(mine=True, states=[yr.State.FAILED], since=3600)}
    assert failed.id in ids
    assert fine.id not in ids
    assert fine.id in {i.job_id for i in client.instances(states=[yr.State.SUCCEEDED])}
    assert not list(client.instances(owner="nobody"))


def test_a_retry_runs_what_failed_and_brings_back_a_dependant(client: yr.Client, tmp_path: Path) -> None:
    script = f"[ $BERTH_INDEX != 7 ] || [ -e {shlex.quote(str(tmp_path / 'fixed'))} ]"
    gate = client.hold(yr.InvokeOptions())
    sweep = client.submit(["sh", "-c", script], yr.InvokeOptions(indexes="3,7", max_running=1, after_any=[gate.name]))
    last = client.submit(["true"], yr.InvokeOptions(after=[sweep.name]))
    sweep.set_max_running(2)
    gate.stop()
    assert sweep.wait(60).progress == yr.Progress(succeeded=1, failed=1, failed_indexes="7")
    assert last.wait(60).state == yr.State.FAILED
    (tmp_path / "fixed").touch()
    assert sweep.retry() == "7"
    assert last.wait(60).state == yr.State.SUCCEEDED


def test_a_finished_job_shows_what_it_used(client):
    job = client.submit(["true"], yr.InvokeOptions(resources={"cpu": 0.1}))
    status = job.wait(60)
    (instance,) = job.instances()
    assert instance.peak_memory_bytes > 0
    (row,) = [row for row in client.usage(by="job").usage if row.job_id == status.id]
    assert row.hours["cpu"] > 0
    assert client.usage(since=86400, step=3600).usage[0].start


def test_a_priority_moves_a_job_in_the_queue(client):
    first, second = (client.hold(yr.InvokeOptions(resources={"cpu": 10_000})) for _ in range(2))
    assert [j.id for j in client.queue().queue] == [first.id, second.id]
    assert first.set_priority(-1) == []
    head = client.queue(limit=1)
    assert [(j.id, j.position, j.starts_by) for j in head.queue] == [(second.id, 1, None)]
    assert head.omitted == 1


def test_output_is_in_order_of_index(client):
    job = client.submit(["printenv", "BERTH_INDEX"], yr.InvokeOptions(count=3))
    assert job.output() == "0\n1\n2\n"
    assert [o.data for o in job.logs(index=0)] == [b"0\n"]


def test_a_handle_keeps_to_its_own_run(client):
    first = client.hold(yr.InvokeOptions(name="reused"))
    first.stop()
    assert first.wait(60).state is yr.State.STOPPED
    second = client.hold(yr.InvokeOptions(name="reused"))
    first.stop()
    assert second.status().state is yr.State.RUNNING
    assert client.job("reused").id == second.id
    assert client.job(f"@{first.id}").status().state is yr.State.STOPPED
    assert "STOPPED" in first.explain(0).summary


def test_a_job_starts_in_the_callers_directory_as_the_shell_names_it(client, tmp_path, monkeypatch):
    (tmp_path / "grüß").mkdir()
    (tmp_path / "link").symlink_to("grüß")
    monkeypatch.chdir(tmp_path / "link")
    assert client.submit(["printenv", "PWD"]).output() == f"{tmp_path}/grüß\n"
    monkeypatch.setenv("PWD", str(tmp_path / "link"))
    assert client.submit(["printenv", "PWD"]).output() == f"{tmp_path}/link\n"


@pytest.mark.parametrize("name", [b"deleted", b"latin-\xfc"])
def test_a_directory_that_cannot_be_named_gives_way_to_a_scratch_one(client, tmp_path, monkeypatch, name):
    here = tmp_path / os.fsdecode(name)
    here.mkdir()
    monkeypatch.chdir(here)
    monkeypatch.setenv("PWD", str(here))
    if name == b"deleted":
        here.rmdir()
    assert client.submit(["sh", "-c", "touch made; ls"]).output() == "made\n"
    assert not (here / "made").exists()


def test_the_directory_is_part_of_a_job(client, tmp_path, monkeypatch):
    opts = yr.InvokeOptions(name="ci")
    first = client.submit(["sleep", "600"], opts)
    assert client.submit(["sleep", "600"], opts).id == first.id
    monkeypatch.chdir(tmp_path)
    with pytest.raises(yr.ConflictError, match="another directory"):
        client.submit(["sleep", "600"], opts)


def test_a_match_time_out_spares_a_job_that_waits_for_room(client):
    whole = {"resources": {"cpu": 4}, "match_timeout": 0.05}
    ahead = client.hold(yr.InvokeOptions(schedule_affinities=[on("NODE_ID=n1")], **whole))
    queued = client.submit(["true"], yr.InvokeOptions(schedule_affinities=[on("NODE_ID=n1")], **whole))
    with pytest.raises(yr.UnschedulableError):
        client.submit(["true"], yr.InvokeOptions(schedule_affinities=[on("disk=tape")], **whole)).wait(60)
    ahead.stop()
    assert queued.wait(60).state is yr.State.SUCCEEDED


@pytest.mark.parametrize("by_owner", [False, True])
def test_force_cuts_the_grace_period_short(client, by_owner):
    job = client.submit(["sh", "-c", "trap '' TERM; echo up; exec sleep 600"], yr.InvokeOptions(stop_grace=600))
    next(job.logs(follow=True))
    if by_owner:
        assert job.id in client.stop_owner(job.status().owner, force=True)
    else:
        job.stop(force=True)
    assert job.wait(60).exit_code == 128 + 9


def test_lost_output_is_never_silent(client, monkeypatch):
    job = client.submit(["true"])
    blank = {"instance": "1", "index": 0, "node": "n1", "stderr": False, "offset": "0", "data": "", "problem": ""}

    def hear(*messages):
        monkeypatch.setattr(Channel, "stream", lambda *_, **__: (blank | message for message in messages))

    hear({"offset": "9", "data": "eA=="})
    assert [o.dropped for o in job.logs()] == [9]
    with pytest.raises(yr.BerthError, match="more than its node keeps"):
        job.output()
    hear({"problem": "down"}, {"problem": "down"}, {"problem": "lost"})
    assert [o.problem for o in job.logs()] == ["down", "lost"]
    with pytest.raises(yr.BerthError, match="cannot be had: down"):
        job.output()


def test_stop_is_one_call_so_that_no_later_run_can_come_between(relayed, relay):
    job = relayed.hold()
    relay("reset")
    job.stop()
    assert relay("state")["requests"] == 1
    assert job.status().state is yr.State.STOPPED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (yr.InvokeOptions(labels={"app": "db"}), "would lose its values"),
        (yr.InvokeOptions(stop_grace=0), "stop_grace is 0"),
        (yr.InvokeOptions(time_limit=0), "time_limit is 0"),
        (yr.InvokeOptions(restart="always", replace_after=0), "replace_after is 0"),
        ({"name": "db"}, "give one InvokeOptions"),
    ],
)
def test_an_option_that_would_mean_something_else_is_refused(client, options, message):
    with pytest.raises(yr.InvalidError, match=message):
        client.submit(["true"], options)


def test_warnings_are_kept_and_logged(client, caplog):
    rule = on(yr.LabelOperator(yr.OperatorType.LABEL_IN, "key2", ["value1, value2"]))
    job = client.hold(yr.InvokeOptions(schedule_affinities=[rule]))
    assert "value1, value2" in job.warnings[0]
    assert caplog.messages == job.warnings


def test_followed_logs_resume_after_a_broken_connection(relayed, relay, tmp_path):
    go = tmp_path / "go"
    job = relayed.submit(["sh", "-c", f"echo one; until [ -e {shlex.quote(str(go))} ]; do sleep 0.05; done; echo two"])
    logs = job.logs(follow=True)
    assert next(logs).data == b"one\n"
    relay("cut")
    go.touch()
    assert [(o.data, o.dropped) for o in logs] == [(b"two\n", 0)]
    assert relay("state")["connections"] == 2


def test_leaving_a_stream_early_does_not_spoil_the_next_call(client):
    job = client.submit(["sh", "-c", "echo up; exec sleep 600"])
    for output in job.logs(follow=True):
        assert output.data == b"up\n"
        break
    job.stop()
    assert job.wait(60).state is yr.State.STOPPED


def test_threads_share_a_client(client):
    names = [f"thread-{n}" for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda name: client.hold(yr.InvokeOptions(name=name)).name, names)) == names


def test_a_forked_child_opens_its_own_connection(relay):
    program = """if True:
        import os, berth
        client = berth.Client(os.environ["BERTH_TEST_RELAY_ADDR"])
        list(client.nodes())
        if os.fork():
            assert os.wait()[1] == 0
        list(client.nodes())
    """
    source = {"PYTHONPATH": str(Path(yr.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", program], env=os.environ | source, check=True)
    assert relay("state") == {"connections": 2, "requests": 3, "dropped": 0}
