"""The lab has room for four workers of the default size."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import on, until

import berth as yr
from berth.functions import _cluster, _deadlock, _launch, _program, _session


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
    sleep = yr.invoke(time.sleep)
    refs = [sleep.invoke(0.05) for _ in range(10_000)]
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


def test_a_smaller_call_runs_in_a_waiting_worker_where_memory_is_full_too(lab):
    yr.init(lab.new_user("tight", cpu="1", memory="1000Mi"))
    child = yr.invoke(invoke_options=yr.InvokeOptions(cpu=300))(os.getpid)
    parent = yr.invoke(invoke_options=yr.InvokeOptions(memory=1000))(lambda: yr.get(child.invoke()) == os.getpid())
    assert yr.get([parent.invoke(), parent.invoke()], 60) == [True, True]


def test_a_larger_call_runs_on_the_cpu_of_waiting_workers_on_two_nodes(lab, tmp_path):
    yr.init(lab.new_user("split", cpu="1.2"))
    child = yr.invoke(invoke_options=yr.InvokeOptions(cpu=1000))(lambda: "ran")
    parent = yr.invoke(invoke_options=yr.InvokeOptions(cpu=600))(lambda: meet(tmp_path, 2) or yr.get(child.invoke()))
    assert yr.get([parent.invoke(), parent.invoke()], 60) == ["ran", "ran"]


def test_a_wait_in_a_thread_of_the_call_lends_its_room(program):
    @yr.invoke(invoke_options=yr.InvokeOptions(max_instances=1))
    def depth(n):
        with ThreadPoolExecutor() as threads:
            return n and 1 + threads.submit(lambda: yr.get(depth.invoke(n - 1))).result()

    assert yr.get(depth.invoke(3), 30) == 3


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(_deadlock, "_STILL_FOR", 0.01)
    monkeypatch.setattr(_program, "_REVIEW_EVERY", 0.05)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    ("caps", "size"),
    [({"memory": "800Mi"}, {}), ({}, {"custom_resources": {"GPU/.+/count": 1}, "schedule_affinities": on("n1")})],
)
def test_nested_work_fails_if_those_who_wait_for_it_hold_what_cannot_be_lent(lab, caps, size):
    yr.init(lab.new_user(f"stuck-{len(caps)}", **caps))
    child = yr.invoke(invoke_options=yr.InvokeOptions(env_vars={"KIND": "child"}, **size))(lambda: "ran")

    @yr.invoke(invoke_options=yr.InvokeOptions(**size))
    def parent():
        return yr.get(child.invoke(), -1)

    with pytest.raises(yr.UnschedulableError, match="workers of parent hold the room") as caught:
        yr.get(parent.invoke(), 30)
    assert "should start" not in str(caught.value)
    assert yr.get(child.invoke(), 30) == "ran"


@pytest.mark.usefixtures("impatient", "program")
def test_an_instance_that_waits_for_another_that_needs_its_cpu_is_told_so():
    @yr.instance(invoke_options=yr.InvokeOptions(cpu=600, schedule_affinities=on("n1")))
    class Nest:
        def deeper(self):
            return yr.get(Nest.invoke().deeper.invoke(), -1)

    with pytest.raises(yr.UnschedulableError, match="workers of Nest hold the room"):
        yr.get(Nest.invoke().deeper.invoke(), 30)


@pytest.mark.usefixtures("impatient", "program")
@pytest.mark.parametrize("node", ["n1", "n2"])
def test_nested_work_waits_if_another_job_is_in_its_way(lab, monkeypatch, node):
    verdicts, could_fit = [], _deadlock.Deadlocks._could_fit
    monkeypatch.setattr(_deadlock.Deadlocks, "_could_fit", lambda *a: verdicts.append(could_fit(*a)) or verdicts[-1])
    hold = lab.client.hold(yr.InvokeOptions(cpu=400, schedule_affinities=on(node)))
    child = yr.invoke(invoke_options=yr.InvokeOptions(cpu=800, schedule_affinities=on(node)))(lambda: "ran")
    parent = yr.invoke(invoke_options=yr.InvokeOptions(schedule_affinities=on("n1")))(lambda: yr.get(child.invoke()))
    ref = parent.invoke()
    until(lambda: verdicts)
    hold.stop()
    assert yr.get(ref, 30) == "ran"


def test_a_gpu_is_asked_for_by_its_model(program, lab):
    lab.client.update_attributes({"n1": {"gpu.model": "NVIDIA T4"}, "n2": {"gpu.model": "NVIDIA A100-SXM4-80GB"}})

    def ask(model):
        options = yr.InvokeOptions(custom_resources={f"GPU/{model}/count": 1}, match_timeout=0.05)
        where = yr.invoke(lambda: (os.environ["NODE_ID"], os.environ["BERTH_DEVICES_GPU"]))
        return yr.get(where.options(options).invoke())

    assert [ask("a100"), ask("T4")] == [("n2", "0"), ("n1", "0")]
    assert ask(".+")[1] == "0"
    with pytest.raises(yr.UnschedulableError, match="H100"):
        ask("H100")


def test_a_queued_worker_is_renewed_and_says_what_it_waits_for(program, lab, monkeypatch):
    monkeypatch.setattr(_launch, "LEASE", 0.1)
    answered, call = [], _cluster.Cluster.call
    monkeypatch.setattr(_cluster.Cluster, "call", lambda *args: (call(*args), answered.append(args[1]))[0])
    hold = lab.client.hold(yr.InvokeOptions(cpu=1000, count=2))
    ref = yr.invoke(lambda: "ran").invoke()
    until(lambda: answered.count("Renew") > 1)
    with pytest.raises(yr.GetTimeoutError, match=r"waits for a worker, which is in the queue: .*short of"):
        yr.get(ref, 0.01)
    hold.stop()
    assert yr.get(ref) == "ran"
    assert answered.count("Submit") == 1


@pytest.mark.parametrize(("seed", "cap"), [(1, "0.7"), (2, "1.1")])
def test_random_nested_work_is_right_under_a_cap_while_its_workers_die(lab, tmp_path, seed, cap):
    yr.init(lab.new_user(f"capped-{seed}", cpu=cap))
    dice = random.Random(seed)

    def plan(depth):
        children = [plan(depth - 1) for _ in range(dice.randint(1, 3) if depth else 0)]
        return dice.getrandbits(40), dice.choice([300, 500]), children

    def total(tree):
        return tree[0] + sum(map(total, tree[2]))

    def begin(tree):
        return yr.invoke(invoke_options=yr.InvokeOptions(cpu=tree[1], retry_times=50))(run).invoke(tree)

    def run(tree):
        number, _, children = tree
        refs = [begin(child) for child in children]
        if number % 12 == 0 and not (tmp_path / str(number)).exists():
            (tmp_path / str(number)).touch()
            os._exit(1)
        return [yr.put((number + sum(yr.get(held)[0] for (held,) in yr.get(refs)), bytes(number % 2 * 600_000)))]

    trees = [plan(3) for _ in range(6)]
    results = yr.get([begin(tree) for tree in trees], 120)
    assert [yr.get(held)[0] for (held,) in results] == [total(tree) for tree in trees]
    assert os.listdir(tmp_path)


def test_calls_that_each_have_their_own_options_take_turns_and_leave_no_pools(start):
    start(recycle_time=600)
    read = yr.invoke(lambda: os.environ["N"])
    refs = [read.options(yr.InvokeOptions(env_vars={"N": str(n)})).invoke() for n in range(24)]
    assert yr.get(refs, 60) == [str(n) for n in range(24)]
    until(lambda: len(_session.active.pools) <= 4 + 16)
