import asyncio
import ctypes
import dataclasses
import errno
import json
import os
import subprocess
import sys
import threading
import time

import pytest
from lab import has_ended, on, until

import berth as yr
from berth.functions import _remote, _session, _spec, _value

pytestmark = pytest.mark.usefixtures("program")


@yr.invoke
def add(a, b=0):
    return a + b


@yr.invoke
def throw(error):
    raise error()


def wait_for(path):
    until(path.exists)


def test_references_become_values_only_at_the_top_of_the_arguments():
    @yr.invoke
    def total(refs):
        assert isinstance(refs[0], yr.ObjectRef)
        return sum(yr.get(refs))

    three = add.invoke(1, b=yr.put(2))
    assert yr.get([three, add.invoke(three, b=three), total.invoke([three, add.invoke(4), yr.put(5)])]) == [3, 6, 12]


def test_closures_classes_and_several_results():
    class Point:
        def __init__(self, x):
            self.x = x

    scale = 10

    @yr.invoke(return_nums=2)
    def both(point):
        return Point(point.x * scale), None

    point, nothing = yr.get(both.invoke(Point(2)))
    assert (type(point), point.x, nothing) == (Point, 20, None)
    with pytest.raises(ValueError, match="returned 3 values, and its return_nums is 2"):
        yr.get(yr.invoke(return_nums=2)(lambda: "abc").invoke()[1])


def test_many_calls_keep_their_results():
    assert yr.get([add.invoke(i, 1) for i in range(5000)]) == list(range(1, 5001))


def test_threads_share_a_program():
    sums = {}

    def work(base):
        sums[base] = [yr.get(add.invoke(base, i)) for i in range(200)]

    threads = [threading.Thread(target=work, args=(base,)) for base in range(0, 8000, 1000)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sums == {base: list(range(base, base + 200)) for base in range(0, 8000, 1000)}


def test_options_change_the_function_for_later_calls():
    @yr.invoke
    def where():
        return os.environ["NODE_ID"], json.loads(os.environ["INIT_LABELS"]), os.environ.get("WORD")

    options = yr.InvokeOptions(schedule_affinities=on("n2"))
    assert yr.get(where.options(options).invoke()) == ("n2", {"role": "back"}, None)
    options.env_vars["WORD"] = "later"
    assert yr.get(where.invoke()) == ("n2", {"role": "back"}, "later")


def test_options_hold_for_their_own_call_whatever_is_set_next():
    read = yr.invoke(lambda: (os.environ["WORD"], os.environ["INSTANCE_ID"]))
    first, second = (read.options(yr.InvokeOptions(env_vars={"WORD": word})) for word in "ab")
    answers = yr.get([first.invoke(), second.invoke(), read.invoke()], None)
    assert [word for word, _ in answers] == ["a", "b", "b"]
    assert answers[0][1] != answers[1][1]


def test_functions_with_equal_options_share_a_worker(lab):
    first, second = (yr.invoke(invoke_options=yr.InvokeOptions(cpu=300, labels=["a"]))(os.getpid) for _ in range(2))
    assert yr.get(first.invoke()) == yr.get(second.invoke())
    (worker,) = lab.live()
    spec = lab.client._channel.call("GetJob", {"jobId": worker.job_id})["job"]["spec"]
    assert spec["resources"] == {"cpu": "0.3", "memory": "500Mi"}
    assert {"a", "yr.function:getpid"} < set(spec["labels"])
    # The console shows a program's workers together.
    (workers,) = lab.client._channel.call("DescribeJob", {"job": f"@{worker.job_id}"})["relatives"]
    assert (workers["relation"], workers["total"]) == ("PROGRAM", 1)


def test_an_exception_is_of_its_own_class_and_has_its_traceback():
    class OddError(KeyError):
        def __init__(self, first=1, second=2):
            super().__init__(f"{first} and {second}")
            self.lock = None

    with pytest.raises(OddError, match=r"(?s)throw failed on node n.*in throw.*1 and 2") as caught:
        yr.get(add.invoke(throw.invoke(OddError)))
    assert isinstance(caught.value, RuntimeError)
    assert caught.value.args == ("1 and 2",)
    with pytest.raises(FileNotFoundError) as caught:
        yr.get(yr.invoke(open).invoke("/no/such"))
    assert (caught.value.errno, caught.value.filename) == (errno.ENOENT, "/no/such")
    with pytest.raises(ValueError, match="lock"):
        yr.get(throw.invoke(lambda: ValueError(threading.Lock())))
    with pytest.raises(yr.YRInvokeError, match="SystemExit") as caught:
        yr.get(throw.invoke(SystemExit))
    assert not isinstance(caught.value, SystemExit)
    with pytest.raises(TypeError, match="cannot pickle"):
        yr.get(yr.invoke(lambda: threading.Lock()).invoke())


@dataclasses.dataclass(frozen=True)
class FrozenError(Exception):
    code: int


class MuteError(Exception):
    def __str__(self):
        raise NotImplementedError


class CausedError(Exception):
    cause = property(lambda self: "its own")


class HostileError(Exception):
    def __getattr__(self, name):
        raise KeyError(name)


def test_an_exception_that_cannot_even_be_printed_ends_its_call():
    with pytest.raises(yr.YRInvokeError, match=r"(?s)in throw.*HostileError"):
        yr.get(throw.invoke(HostileError), 30)


def test_a_traceback_has_the_file_and_the_line():
    with pytest.raises(KeyError, match=r'test_calls.py", line \d+, in throw\n +raise error\(\)'):
        yr.get(throw.invoke(KeyError))


def test_the_failure_of_a_call_with_no_results_is_logged(caplog):
    assert yr.invoke(return_nums=0)(lambda: 1 / 0).invoke() is None
    until(lambda: "ZeroDivisionError" in caplog.text)


def test_a_note_that_every_worker_gets_is_printed_once(capfd):
    say = yr.invoke(lambda word: print(word, file=sys.stderr))
    printed = []
    for word in ("first", "second"):
        say.options(yr.InvokeOptions(submit_dir="/no/such", labels=[word])).invoke(word)
        until(lambda word=word: printed.append(capfd.readouterr().err) or word in "".join(printed))
    assert "".join(printed).count("scratch directory") == 1


@pytest.mark.parametrize(("kind", "args"), [(FrozenError, [7]), (MuteError, []), (CausedError, [])])
def test_an_odd_exception_arrives_and_spares_its_worker(kind, args):
    pid = yr.invoke(os.getpid)
    before = yr.get(pid.invoke())

    @yr.invoke
    async def relay(refs):
        await refs[0]

    with pytest.raises(kind):
        yr.get(throw.invoke(lambda: kind(*args)))
    assert not has_ended(before)
    with pytest.raises(kind):
        yr.get(relay.invoke([throw.invoke(lambda: kind(*args))]))


def test_a_failure_runs_down_a_long_chain(tmp_path):
    ref = throw.invoke(lambda: wait_for(tmp_path / "go") or ZeroDivisionError())
    for _ in range(3000):
        ref = add.invoke(ref)
    (tmp_path / "go").touch()
    with pytest.raises(ZeroDivisionError):
        yr.get(ref)


def test_waiting_and_timing_out(tmp_path):
    slow, quick, failed = yr.invoke(wait_for).invoke(tmp_path / "go"), add.invoke(1), throw.invoke(KeyError)
    assert yr.wait([slow, quick, failed], 2) == ([quick, failed], [slow])
    assert yr.wait([slow, quick, failed], 1) == ([quick], [slow, failed])
    assert yr.wait([slow], timeout=0.01) == ([], [slow])
    assert yr.get([slow, quick, failed], 0.01, allow_partial=True) == [None, 1, None]
    with pytest.raises(KeyError):
        yr.get([slow, failed])
    with pytest.raises(TimeoutError, match="wait_for has been sent to the worker") as caught:
        yr.get(slow, 0.01)
    assert isinstance(caught.value, RuntimeError)
    (tmp_path / "go").touch()
    assert yr.get(slow, -1) is None


def test_a_call_that_was_sent_behind_a_slow_one_goes_elsewhere(tmp_path):
    @yr.invoke
    def step(i):
        if i == 500:
            wait_for(tmp_path / "go")
        if i == 501:
            (tmp_path / "go").touch()

    yr.get([step.invoke(i) for i in range(2000)], 60)


def test_cancelling_stops_a_call_and_spares_the_rest(tmp_path):
    @yr.invoke(invoke_options=yr.InvokeOptions(max_instances=1))
    def note(name, seconds):
        (tmp_path / name).write_text(str(os.getpid()))
        time.sleep(seconds)

    running, queued, spared = note.invoke("running", 600), note.invoke("queued", 0), note.invoke("spared", 0)
    pid = until(lambda: (tmp_path / "running").exists() and (tmp_path / "running").read_text())
    yr.cancel([running, queued])
    for ref in (running, queued):
        with pytest.raises(yr.CancelError):
            yr.get(ref)
    yr.get(spared)
    until(lambda: has_ended(pid))
    assert not (tmp_path / "queued").exists()


def test_cancelling_reaches_a_nested_call_that_holds_the_gil(tmp_path, monkeypatch):
    monkeypatch.setattr(_remote, "_CANCEL_WITHIN", 0.1)

    @yr.invoke(invoke_options=yr.InvokeOptions(cpu=300))
    def child():
        (tmp_path / str(os.getpid())).touch()
        ctypes.PyDLL(None).sleep(600)

    parent = yr.invoke(lambda: yr.get(child.invoke())).invoke()
    (pid,) = until(lambda: os.listdir(tmp_path))
    yr.cancel(parent, allow_recursive=True)
    until(lambda: has_ended(pid))


def test_retries_are_counted_over_exceptions_and_deaths(tmp_path):
    def flaky(path):
        with path.open("a") as file:
            file.write("x")
        tries = len(path.read_text())
        if tries == 1:
            os._exit(3)
        if tries < 4:
            raise OSError(tries)
        return tries

    assert yr.get(yr.invoke(invoke_options=yr.InvokeOptions(retry_times=3))(flaky).invoke(tmp_path / "a")) == 4
    with pytest.raises(OSError, match="OSError: 3"):
        yr.get(yr.invoke(invoke_options=yr.InvokeOptions(retry_times=2))(flaky).invoke(tmp_path / "b"))
    with pytest.raises(yr.WorkerError, match=r"has ended: .*3"):
        yr.get(yr.invoke(flaky).invoke(tmp_path / "c"))
    assert (tmp_path / "c").read_text() == "x"


def test_a_death_fails_only_the_call_that_was_running(tmp_path):
    @yr.invoke
    def step(i):
        with (tmp_path / "ran").open("a") as file:
            file.write(f"{i}\n")
        if i == 700:
            os._exit(1)

    refs = [step.invoke(i) for i in range(1500)]
    assert [i for i, ref in enumerate(refs) if ref.is_exception()] == [700]
    assert sorted(map(int, (tmp_path / "ran").read_text().split())) == list(range(1500))


def test_what_a_worker_prints_reaches_the_program(capfd):
    @yr.invoke
    def talk():
        print("from Python")
        subprocess.run(["sh", "-c", "printf 'from a child' >&2"], check=True)

    yr.get(talk.invoke())
    yr.finalize()
    assert capfd.readouterr() == ("from Python\n", "from a child\n")


def test_references_can_be_awaited():
    @yr.invoke
    async def twice(refs):
        return 2 * await refs[0]

    async def main():
        return await asyncio.gather(add.invoke(1), twice.invoke([add.invoke(2)]))

    async def stop():
        return await throw.invoke(lambda: StopIteration("not a result"))

    assert asyncio.run(main()) == [1, 4]
    with pytest.raises(RuntimeError, match="StopIteration"):
        asyncio.run(stop())


def test_a_request_that_no_node_meets_raises_with_the_explanation():
    rule = yr.Affinity(yr.AffinityKind.RESOURCE, yr.AffinityType.REQUIRED, "rolle=back")
    for limit in ({"schedule_timeout_ms": 50}, {"match_timeout": 0.05}, {"schedule_timeout_ms": 0}):
        stray = yr.invoke(invoke_options=yr.InvokeOptions(schedule_affinities=[rule], **limit))(os.getpid)
        with pytest.raises(yr.UnschedulableError, match=r"(?s)found no node.*rolle.*role") as caught:
            yr.get(stray.invoke())
        assert isinstance(caught.value, TimeoutError)
        assert caught.value.explanation.verdict == "IMPOSSIBLE"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 2}, "count does not apply to a function"),
        ({"name": "a"}, "name does not apply to a function"),
        ({"runtime_env": {"pip": ["x"]}}, "does not honour 'pip'"),
        ({"custom_extensions": {"lifecycle": "detached"}}, "does not honour 'lifecycle'"),
        ({"custom_resources": {"NPU/910B/latency": 1}}, "only counts devices"),
        ({"cpu": 100, "resources": {"cpu": 1}}, "asked for twice"),
        ({"cpu": 0.5}, "whole number of millicores"),
        ({"ports": {"calls": 80}}, "give yours another name"),
        ({"upload": "sha256:0", "runtime_env": {"working_dir": "."}}, "give only one"),
        ({"concurrency": 0}, "from 1 to 1000"),
        ({"labels": ["a=b"]}, "a label takes a colon"),
    ],
)
def test_an_option_that_would_not_be_honoured_is_an_error(options, message):
    with pytest.raises(yr.InvalidError, match=message):
        yr.get(yr.invoke(os.getpid).options(yr.InvokeOptions(**options)).invoke())


def test_a_command_takes_the_same_words_but_not_the_options_of_workers():
    options = yr.InvokeOptions(cpu=250, env_vars={"WORD": "yes"})
    assert yr.submit(["printenv", "WORD"], options).output() == "yes\n"
    with pytest.raises(yr.InvalidError, match="retry_times is for functions and instances"):
        yr.submit(["true"], yr.InvokeOptions(retry_times=1))


def test_a_call_that_is_made_while_another_thread_finalizes_fails():
    session = _session.current()
    yr.finalize()
    ref = yr.ObjectRef()
    session.invoke((_spec.read(None, is_pooled=True), _value.dump(int)), "int", (_value.dump(((), {})), ()), [ref])
    with pytest.raises(yr.WorkerError, match="has called finalize"):
        session.get([ref], 0)
