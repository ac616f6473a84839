import asyncio
import os
import threading

import pytest
from lab import until

import berth as yr

pytestmark = pytest.mark.usefixtures("program")


@yr.instance
class Log:
    def __init__(self, *first):
        self.items = list(first)

    def add(self, item):
        self.items.append(item)

    def read(self):
        return self.items

    @yr.method(return_nums=2)
    def ends(self):
        return self.items[0], self.items[-1]

    def crash(self):
        os._exit(9)


def test_calls_keep_their_order_even_behind_one_that_waits_for_a_value(tmp_path):
    log = Log.invoke(yr.put("first"))
    log.add.invoke(yr.invoke(lambda: until((tmp_path / "go").exists) and "late").invoke())
    for i in range(3000):
        log.add.invoke(i)
    (tmp_path / "go").touch()
    assert yr.get(log.read.invoke()) == ["first", "late", *range(3000)]
    assert yr.get(log.ends.invoke()) == ["first", 2999]


def test_a_call_that_waits_for_a_value_holds_up_no_other_caller():
    log = Log.invoke("first")
    count = yr.invoke(invoke_options=yr.InvokeOptions(max_instances=1))(lambda: len(yr.get(log.read.invoke())))
    log.add.invoke(count.invoke())

    @yr.invoke(invoke_options=yr.InvokeOptions(max_instances=1))
    def nested():
        log.add.invoke(count.invoke())
        return yr.get(log.read.invoke())

    assert yr.get(log.read.invoke(), 60) == ["first", 1]
    assert yr.get(nested.invoke(), 60) == ["first", 1, 2]


def test_handles_pass_both_ways(lab):
    yr.init(yr.Config(recycle_time=0.1))

    @yr.invoke
    def fill(log):
        for i in range(100):
            log.add.invoke(i)
        return Log.invoke(*yr.get(log.read.invoke()))

    copy = yr.get(fill.invoke(Log.invoke()))
    until(lambda: len(lab.live()) == 2)  # the function's worker has gone
    assert yr.get(copy.read.invoke()) == list(range(100))


def test_terminating_frees_the_room_and_fails_later_calls(lab):
    log = Log.invoke()
    other = yr.get(yr.put(log))
    yr.get(log.add.invoke(1))
    log.terminate(is_sync=True)
    assert not lab.live()
    with pytest.raises(RuntimeError, match="terminated"):
        log.read.invoke()
    with pytest.raises(yr.WorkerError, match="has ended"):
        yr.get(other.read.invoke())


def test_a_failed_constructor_fails_every_call_and_frees_the_room(lab):
    @yr.instance
    class Broken(Log):
        def __init__(self):
            raise LookupError("no model")

    broken = Broken.invoke()
    for _ in range(2):
        with pytest.raises(LookupError, match="no model"):
            yr.get(broken.read.invoke())
    until(lambda: not lab.live())


def test_a_name_gives_the_instance_that_has_it():
    named = Log.options(yr.InvokeOptions(name="log", namespace="ns"))
    first = named.invoke("first")
    assert yr.get(named.invoke("second").read.invoke()) == ["first"]
    assert yr.get(yr.get(yr.invoke(lambda: yr.get_instance("log", "ns").read.invoke()).invoke())) == ["first"]
    with pytest.raises(yr.NotFoundError, match="no instance named log"):
        yr.get_instance("log")
    first.terminate()
    assert yr.get(named.invoke("third").read.invoke()) == ["third"]


def test_async_methods_and_threads_overlap():
    @yr.instance
    class Signal:
        def __init__(self):
            self.event = asyncio.Event()

        async def wait(self):
            return await self.event.wait()

        def set(self):
            self.event.set()

    @yr.instance(invoke_options=yr.InvokeOptions(concurrency=3))
    class Meeting:
        def __init__(self):
            self.barrier = threading.Barrier(3)

        def join(self):
            return self.barrier.wait(60)

    signal, meeting = Signal.invoke(), Meeting.invoke()
    waits = [signal.wait.invoke() for _ in range(200)]
    signal.set.invoke()
    assert all(yr.get(waits))
    assert sorted(yr.get([meeting.join.invoke() for _ in range(3)])) == [0, 1, 2]


@pytest.mark.parametrize("name", ["", "named"])
def test_an_instance_is_constructed_anew_only_as_often_as_allowed(name):
    log = Log.options(yr.InvokeOptions(recover_retry_times=1, name=name)).invoke("first")
    log.add.invoke("lost")
    crash, after = log.crash.invoke(), log.read.invoke()
    with pytest.raises(yr.WorkerError, match="9"):
        yr.get(crash)
    assert yr.get(after) == ["first"]
    log.crash.invoke()
    for _ in range(2):
        with pytest.raises(yr.WorkerError, match="9"):
            yr.get(log.read.invoke())


def test_a_shutdown_hook_is_refused_and_not_ignored():
    with pytest.raises(yr.InvalidError, match="does not call __yr_shutdown__"):
        yr.instance(type("Tidy", (), {"__yr_shutdown__": lambda self, seconds: None})).invoke()
