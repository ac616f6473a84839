"""The lab has room for four workers of the default size."""

import os
import time

import pytest
from lab import on, until

import berth as yr


def meet(directory, count):
    """Returns once so many calls are running at the same time."""
    (directory / str(os.getpid())).touch()
    until(lambda: len(os.listdir(directory)) >= count)


def cpu_held(lab):
    return sum(node.used.cpu_millis for node in lab.client.nodes())


def test_a_pool_grows_to_the_cluster_and_shrinks_to_its_least(start, lab, tmp_path):
    start(recycle_time=0.1)
    pooled = yr.invoke(invoke_options=yr.InvokeOptions(min_instances=1))
    yr.get([pooled(meet).invoke(tmp_path, 4) for _ in range(10)])
    until(lambda: len(lab.live()) == 1)
    assert str(yr.get(pooled(os.getpid).invoke())) in os.listdir(tmp_path)


def test_a_pool_keeps_to_its_most(program):
    function = yr.invoke(invoke_options=yr.InvokeOptions(max_instances=2))(lambda: time.sleep(0.05) or os.getpid())
    assert len(set(yr.get([function.invoke() for _ in range(30)]))) <= 2


def test_a_recursion_ends_on_a_full_cluster(program):
    @yr.invoke
    def fibonacci(n):
        return n if n < 2 else sum(yr.get([fibonacci.invoke(n - 1), fibonacci.invoke(n - 2)]))

    assert yr.get(fibonacci.invoke(13), 120) == 233


def test_calls_that_wait_for_one_behind_them_end(program):
    only = yr.InvokeOptions(max_instances=1)

    @yr.instance
    class Mailbox:
        def put(self, refs):
            self.refs = refs

        def get(self):
            return getattr(self, "refs", None)

    box = Mailbox.invoke()
    first = yr.invoke(invoke_options=only)(lambda: yr.get(until(lambda: yr.get(box.get.invoke())))).invoke()
    box.put.invoke([yr.invoke(invoke_options=only)(lambda: 7).invoke()])
    assert yr.get(first, 60) == [7]


@pytest.mark.parametrize("cap", [None, "1"])
def test_waiting_workers_lend_their_room_to_other_options_and_the_accounts_stay_true(lab, tmp_path, cap):
    yr.init(lab.new_user("lender", **({"cpu": cap} if cap else {})))
    room = 1000 if cap else 2000
    (tmp_path / "parents").mkdir()

    @yr.invoke(invoke_options=yr.InvokeOptions(cpu=500 if cap else 1000, env_vars={"KIND": "child"}))
    def child():
        (tmp_path / "began").touch()
        until((tmp_path / "go").exists)
        return os.environ["KIND"]

    @yr.invoke
    def parent():
        meet(tmp_path / "parents", room // 500)
        return yr.get(child.invoke())

    refs = [parent.invoke() for _ in range(room // 500 + 2)]
    until((tmp_path / "began").exists)
    assert cpu_held(lab) == room
    (tmp_path / "go").touch()
    assert set(yr.get(refs, 60)) == {"child"}


def test_a_function_lends_its_room_to_an_instance_that_it_creates(program, lab):
    @yr.instance(invoke_options=yr.InvokeOptions(cpu=1000))
    class Helper:
        def answer(self):
            return 42

    @yr.invoke(invoke_options=yr.InvokeOptions(cpu=1000))
    def ask():
        helper = Helper.invoke()
        answer = yr.get(helper.answer.invoke())
        helper.terminate()
        return answer

    lab.client.hold(yr.InvokeOptions(cpu=1000, schedule_affinities=on("n1"))).wait_placed(60)
    assert yr.get([ask.invoke(), ask.invoke()], 60) == [42, 42]


@pytest.mark.parametrize("owner", ["admin", "other"])
def test_a_busy_pool_gives_way_between_calls(program, lab, owner):
    refs = [yr.invoke(time.sleep).invoke(0.05) for _ in range(5000)]
    until(lambda: cpu_held(lab) == 2000)
    with lab.new_user(owner) as other:
        assert other.submit(["true"], yr.InvokeOptions(cpu=1000)).wait(60).state == yr.State.SUCCEEDED
    ready, rest = yr.wait(refs, timeout=0)
    assert rest
    assert not any(ref.is_exception() for ref in ready)
    until(lambda: cpu_held(lab) == 2000)


def test_a_preempted_call_runs_again(program, lab, tmp_path):
    @yr.invoke(invoke_options=yr.InvokeOptions(cpu=1000, preempted_allowed=True, schedule_affinities=on("n1")))
    def work():
        if not (tmp_path / "began").exists():
            (tmp_path / "began").touch()
            time.sleep(600)
        return "done"

    ref = work.invoke()
    until((tmp_path / "began").exists)
    yr.submit(["true"], yr.InvokeOptions(cpu=1000, schedule_affinities=on("n1"))).wait(60)
    assert yr.get(ref, 60) == "done"
