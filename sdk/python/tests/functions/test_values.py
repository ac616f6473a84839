import gc
import os
import pickle
import signal
from contextlib import suppress

import numpy as np
import pytest
from lab import until

import berth as yr
from berth.functions import _cluster, _neighbours, _value

SIZE = 4 << 20


def files_held(pid="self"):
    """Gives the inodes of the shared memory that a process has open."""
    found = set()
    for fd in os.listdir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            if "berth-value" in os.readlink(f"/proc/{pid}/fd/{fd}"):
                found.add(os.stat(f"/proc/{pid}/fd/{fd}").st_ino)
    return found


def inode_behind(array):
    with open("/proc/self/maps") as maps:
        for span, _, _, _, inode, *_ in map(str.split, maps):
            start, end = (int(address, 16) for address in span.split("-"))
            if start <= array.ctypes.data < end:
                return int(inode)
    return None


@yr.instance
class Box:
    def keep(self, thing):
        self.thing = thing
        return os.getpid()

    def give(self):
        return self.thing

    def fetch(self):
        return yr.get(self.thing[0])


def test_an_array_is_shared_on_one_node_and_no_reader_can_change_it(program):
    @yr.invoke
    def scribble(array):
        array[:10] = 7
        return inode_behind(array)

    original = np.zeros(SIZE, "u1")
    ref = yr.put(original)
    original[:] = 1
    assert yr.get(scribble.invoke(ref)) == inode_behind(yr.get(ref)) != 0
    assert not yr.get(ref).any()
    assert not yr.get(yr.invoke(np.any).invoke(ref))


@pytest.mark.parametrize("route", ["auto", "direct", "tunnel"])
def test_values_of_all_sizes_arrive_whole_and_are_freed_with_their_last_reference(start, route):
    start(route=route)
    box = Box.invoke()
    random = np.random.default_rng(1)
    for size in (0, 70_000, 500_000, 600_000, SIZE + 1):
        things = [random.bytes(size), random.random(size // 8), np.asfortranarray(random.random((size // 80, 5)))]
        pid = yr.get(box.keep.invoke(yr.put(things)))
        np.testing.assert_equal(yr.get(box.give.invoke()), things)
    assert files_held(pid)
    yr.get(box.keep.invoke(None))
    gc.collect()
    until(lambda: not files_held() and not files_held(pid))


@pytest.mark.parametrize("route", ["direct", "tunnel"])
def test_the_workers_on_a_far_node_share_one_copy_and_free_it(start, route):
    start(route=route)

    @yr.instance
    class Reader:
        def look(self, array):
            self.array = yr.get(array[0]) if isinstance(array, list) else array
            return inode_behind(self.array), int(self.array.sum()), os.getpid()

    ref = yr.put(np.ones(SIZE, "u1"))
    readers = [Reader.invoke() for _ in range(3)]
    seen = yr.get([reader.look.invoke(given) for reader, given in zip(readers, [ref, ref, [ref]], strict=True)], 60)
    assert {total for _, total, _ in seen} == {SIZE}
    assert len({inode for inode, _, _ in seen} - {inode_behind(yr.get(ref))}) == 1

    yr.get([reader.look.invoke(np.ones(1)) for reader in readers])
    del ref
    until(lambda: not any(files_held(pid) for pid in ["self", *(pid for _, _, pid in seen)]))
    until(lambda: len({len(os.listdir(f"/proc/{pid}/fd")) for _, _, pid in seen}) == 1)


def test_a_far_worker_fetches_its_own_copy_if_its_neighbour_does_not_answer(start):
    start(route="direct")

    @yr.instance
    class Hasty(Box):
        def __init__(self):
            _neighbours._PATIENCE = 0.01

    first, second = Box.invoke(), Hasty.invoke()
    ref = yr.put(np.ones(SIZE, "u1"))
    pid = yr.get(first.keep.invoke(ref))
    os.kill(pid, signal.SIGSTOP)
    try:
        assert yr.get(second.keep.invoke(ref), 60)
    finally:
        os.kill(pid, signal.SIGKILL)
    assert yr.get(second.give.invoke()).sum() == SIZE


def test_a_reference_lives_for_as_long_as_a_worker_holds_it(program):
    box = Box.invoke()
    yr.get(box.keep.invoke([yr.put(np.ones(SIZE))]))
    assert yr.get(box.fetch.invoke()).sum() == SIZE
    yr.get(box.keep.invoke([yr.put(np.ones(SIZE))]))
    box.terminate()
    until(lambda: not files_held())


def test_what_a_worker_put_outlives_it(start, lab):
    start(recycle_time=0.1)
    (ref,) = yr.get(yr.invoke(lambda: [yr.put(np.ones(SIZE))]).invoke())
    until(lambda: not lab.live())
    assert yr.get(ref).sum() == SIZE


def test_memory_is_used_again_only_once_nobody_reads_it(program):
    box = Box.invoke()
    yr.get(box.keep.invoke(np.full(SIZE, 1, "u1")))
    here = yr.get(yr.put(np.full(SIZE, 2, "u1")))
    first = inode_behind(yr.get(yr.put(np.full(SIZE, 3, "u1"))))
    again = yr.get(yr.put(np.full(SIZE, 4, "u1")))
    assert inode_behind(again) == first
    assert [set(np.unique(array)) for array in (yr.get(box.give.invoke()), here, again)] == [{1}, {2}, {4}]


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_forked_child_does_not_write_into_its_parents_memory():
    value = _value.dump(np.zeros(SIZE, "u1"))
    parents = os.fstat(value.segment.fd).st_ino
    reader, writer = os.pipe()
    child = os.fork()
    del value
    if child == 0:
        os.read(reader, 1)
        own = _value.dump(np.ones(SIZE, "u1"))
        os._exit(os.fstat(own.segment.fd).st_ino == parents)
    os.write(writer, b"!")
    os.close(reader)
    os.close(writer)
    assert os.waitpid(child, 0)[1] == 0


def test_a_reference_cannot_be_pickled_by_hand(program):
    with pytest.raises(TypeError, match="means nothing outside its program"):
        pickle.dumps(yr.put(1))


def test_results_that_the_program_keeps_do_not_fill_their_workers_memory_limit(program, monkeypatch):
    found = _cluster.Cluster.node
    monkeypatch.setattr(_cluster.Cluster, "node", lambda *args: (found(*args)[0], True))

    @yr.invoke(invoke_options=yr.InvokeOptions(memory=128, max_instances=1))
    def make():
        # The file is this worker's, whoever holds it.
        ref = yr.put(np.ones(3 * SIZE, "u1"))
        return [ref, inode_behind(yr.get(ref))]

    kept = [(yr.get(ref), inode) for ref, inode in (yr.get(make.invoke()) for _ in range(4))]
    assert [inode_behind(array) == inode for array, inode in kept] == [True, True, False, False]
    assert all(array.all() for array, _ in kept)
