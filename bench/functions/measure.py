"""Runs the same work on one system, and prints its figures as JSON. `main.py` starts it."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SYSTEM, NODES = sys.argv[1], int(sys.argv[2])
BULK = 10_000


def nothing() -> None:
    pass


class Thing:
    def nothing(self) -> None:
        pass

    def pid(self, *_: object) -> int:
        return os.getpid()


class Berth:
    def __init__(self) -> None:
        import berth as yr

        yr.init(yr.Config(route="direct" if NODES == 2 else "auto"))
        self.get, self.put = yr.get, yr.put
        self.function = yr.invoke(nothing).invoke
        options = yr.InvokeOptions(custom_resources={"far": 1} if NODES == 2 else {})
        self.create = yr.instance(Thing).options(options).invoke

    def method(self, handle: Any) -> Any:
        return handle.nothing.invoke

    def end(self, handle: Any) -> None:
        handle.terminate()


class Ray:
    def __init__(self) -> None:
        import ray

        ray.init(include_dashboard=False)
        self.get, self.put, self.end = ray.get, ray.put, ray.kill
        self.function = ray.remote(nothing).remote
        self.create = ray.remote(Thing).options(resources={"far": 1} if NODES == 2 else {}).remote

    def method(self, handle: Any) -> Any:
        return handle.nothing.remote


def seconds(work: Callable[[], object]) -> float:
    begun = time.perf_counter()
    work()
    return time.perf_counter() - begun


def speeds() -> dict[str, float]:
    system = Berth() if SYSTEM == "berth" else Ray()
    get = system.get
    get(system.function())
    figures = {"first result": time.time()}

    def one_at_a_time(call: Callable[[], Any]) -> float:
        """Gives the mean, so that the slow calls count too."""
        seconds(lambda: [get(call()) for _ in range(100)])
        return seconds(lambda: [get(call()) for _ in range(1000)])

    def in_bulk(call: Callable[[], Any]) -> float:
        get([call() for _ in range(BULK // 10)])
        return BULK / seconds(lambda: get([call() for _ in range(BULK)]))

    figures |= {"function": one_at_a_time(system.function), "functions": in_bulk(system.function)}

    def first_answer() -> float:
        time.sleep(0.5)  # for the last one to end, and for Ray to start a spare worker
        begun = time.perf_counter()
        handle = system.create()
        get(system.method(handle)())
        elapsed = time.perf_counter() - begun
        system.end(handle)
        return elapsed

    figures["instance"] = 1000 * statistics.median(first_answer() for _ in range(7))
    handle = system.create()
    figures |= {"method": one_at_a_time(system.method(handle)), "methods": in_bulk(system.method(handle))}

    import numpy

    array = numpy.ones(100_000_000, "u1")
    figures["put"] = 1000 * statistics.median(seconds(lambda: system.put(array)) for _ in range(15))
    ref = system.put(array)
    figures["get"] = 1000 * statistics.median(seconds(lambda: get(ref)) for _ in range(15))
    return figures


def memory(calls: int) -> dict[str, float]:
    """Half of the calls are of a function and half of a method, and some take or hold a reference."""
    import berth as yr

    yr.init()
    function = yr.invoke(invoke_options=yr.InvokeOptions(max_instances=1, min_instances=1))(lambda *_: os.getpid())
    handle = yr.instance(Thing).invoke()
    pids = {"program": os.getpid(), "pool's worker": yr.get(function.invoke()), "instance": yr.get(handle.pid.invoke())}
    figures = {}
    batches = max(calls // 2000, 10)
    for batch in range(1, batches + 1):
        refs = [function.invoke([yr.put(i)] if i % 10 == 0 else i) for i in range(1000)]
        yr.get([handle.pid.invoke(ref) for ref in refs])
        for when, number in (("early", batches // 10), ("late", batches)):
            if batch == number:
                figures |= {f"{name} {when}": resident(pid) for name, pid in pids.items()}
    return figures


def resident(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


print(json.dumps(memory(int(sys.argv[3])) if sys.argv[3:] else speeds()))
