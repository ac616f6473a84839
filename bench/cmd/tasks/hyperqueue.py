"""Runs HyperQueue's server and one worker in this process.

Each line of standard input is a number of tasks, and is answered with the seconds that a job
of so many took. At the end of the input, it fails unless every task has succeeded.
"""

import os
import sys
import time
from pathlib import Path

from hyperqueue import Job, LocalCluster
from hyperqueue.cluster import WorkerConfig


def main(directory: Path, slots: int, output: str) -> None:
    # HyperQueue's wait polls once a second, so a job's last task opens a FIFO instead.
    marker = directory / "marker"
    os.mkfifo(marker)
    # HyperQueue prints to standard output too.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    streams = {"stdout": None, "stderr": None} if output == "none" else {}
    with LocalCluster(str(directory), WorkerConfig(cores=slots)) as cluster:
        client = cluster.client()
        submitted = []
        for line in sys.stdin:
            job = Job(default_workdir=directory)
            others = [job.program(["true"], **streams) for _ in range(int(line) - 1)]
            job.program(["cp", "/dev/null", str(marker)], deps=others, **streams)
            began = time.perf_counter()
            submitted.append(client.submit(job))
            marker.read_bytes()
            print(time.perf_counter() - began, file=answers, flush=True)
        client.wait_for_jobs(submitted)


main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
