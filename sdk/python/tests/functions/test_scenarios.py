"""Whole programs, run by an interpreter that has only the installed wheel."""

import gzip
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from lab import BINARY, clean_environment, has_ended, on, until

import berth as yr
from berth import _channel
from berth.functions import _cluster, _gate, _waiting

HERE = Path(__file__).parent
PYTHON = os.environ.get("BERTH_TEST_PYTHON", sys.executable)


class Program(subprocess.Popen):
    def ask(self):
        self.stdin.write("\n")
        self.stdin.flush()
        return self.answer()

    def answer(self):
        return json.loads(self.stdout.readline())

    def finish(self):
        rest, _ = self.communicate(timeout=60)
        assert self.returncode == 0
        return rest


@pytest.fixture
def run(lab, tmp_path):
    """Gives a function that starts a file, or some text as a program that has imported what it needs."""
    started = []

    def start(program, *args, token=None, environment=None):
        if isinstance(program, str):
            text = "import json, os, sys, time\nimport berth as yr\n" + textwrap.dedent(program)
            program = tmp_path / f"program{len(started)}.py"
            program.write_text(text)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = environment or lab.environment(token)
        started.append(Program([PYTHON, "-u", program, *args], cwd=tmp_path, env=environment, **pipes))
        return started[-1]

    yield start
    for program in started:
        with program:
            program.kill()


@pytest.mark.parametrize("route", ["auto", "direct"])
def test_an_instance_pinned_by_a_label(run, lab, route):
    program = run(HERE / "programs/pinned.py", route)
    first = program.ask()
    assert (first["node"], first["labels"]) == ("n2", {"role": "back"})

    lab.kill("n2")
    assert program.ask() == first | {"calls": 2}
    os.kill(first["pid"], signal.SIGKILL)
    lab.start("n2")
    second = program.ask()
    assert (second["node"], second["calls"]) == ("n2", 1)

    os.kill(second["pid"], signal.SIGKILL)
    assert "of Probe on n2 has ended" in program.ask()["error"]
    program.finish()
    until(lambda: not lab.live())


def test_one_detector_on_each_node_each_with_one_partner(run, lab):
    program = run(HERE / "programs/partners.py", "direct")

    def look():
        detectors, partners = program.ask()
        assert [node for node, _ in detectors] == [node for node, _ in partners] == ["n1", "n2"]
        return [pid for _, pid in detectors + partners]

    before = look()
    lab.kill("n1")
    for pid in (before[0], before[3]):
        os.kill(pid, signal.SIGKILL)
    lab.start("n1")
    assert [old == new for old, new in zip(before, look(), strict=True)] == [False, True, True, False]
    program.finish()
    until(lambda: not lab.live())


@pytest.mark.parametrize("route", ["auto", "direct", "tunnel"])
def test_a_sweep_outlasts_its_workers_an_agent_and_the_server(run, lab, tmp_path, route):
    program = run(HERE / "programs/sweep.py", route)
    until(lambda: len(list(tmp_path.glob("running-*"))) == 4)
    pids = {
        node: [int(path.name.split("-")[2]) for path in tmp_path.glob(f"running-{node}-*")] for node in ("n1", "n2")
    }
    lab.kill("server")
    lab.start("server")
    lab.kill("n1")
    for pid in [*pids["n1"], pids["n2"][0]]:
        os.kill(pid, signal.SIGKILL)
    if route != "auto":
        lab.start("n1")
    (tmp_path / "go").touch()
    assert program.answer() == [rate * depth * 1_000_000 for rate in range(6) for depth in range(5)]
    program.finish()


@pytest.mark.parametrize("route", ["auto", "tunnel"])
def test_a_restart_of_the_server_disturbs_no_call(start, lab, route):
    start(route=route)

    @yr.instance
    class Counter:
        count = 0

        def next(self, _):
            self.count += 1
            return self.count

    counter = Counter.invoke()
    yr.get(counter.next.invoke(None))
    refs = [counter.next.invoke(bytes(10_000)) for _ in range(500)]
    lab.kill("server")
    refs += [counter.next.invoke(bytes(10_000)) for _ in range(500)]
    refs.append(yr.invoke(lambda: 1002).invoke())
    lab.start("server")
    assert yr.get(refs) == list(range(2, 1003))


def test_a_new_worker_outlasts_an_outage_that_is_longer_than_the_clients_patience(lab, monkeypatch):
    yr.init(yr.Client(lab.address, lab.token, timeout=2))
    assert yr.get(yr.invoke(lambda: "before").invoke()) == "before"
    failures, call = [], _channel.Channel.call

    def counted(*args):
        try:
            return call(*args)
        except yr.UnreachableError:
            failures.append(args[1])
            raise

    monkeypatch.setattr(_channel.Channel, "call", counted)
    lab.kill("server")
    ref = yr.invoke(invoke_options=yr.InvokeOptions(cpu=300))(lambda: "after").invoke()
    until(lambda: "Submit" in failures)
    lab.start("server")
    assert yr.get(ref) == "after"


def test_off_loopback_calls_use_tls_and_fall_back_to_the_tunnel(tmp_path):
    isolate = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if not shutil.which("ip") or subprocess.run([*isolate, "true"]).returncode:
        pytest.skip("it needs ip, and a network namespace")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(HERE), str(Path(yr.__file__).parents[1])])}
    command = [*isolate, sys.executable, HERE / "programs/far.py", tmp_path]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, timeout=120)
    assert json.loads(done.stdout) == {"answers": ["n1", "n2"], "encrypted": [True, True], "tunnelled": ["n2"]}


def test_all_workers_run_the_build_that_the_first_one_found(program, lab, monkeypatch):
    asked, call = [], _cluster.Cluster.call
    monkeypatch.setattr(_cluster.Cluster, "call", lambda *args: asked.extend(args[2].get("jobs", ())) or call(*args))
    image, digest = os.environ["BERTH_TEST_IMAGE"], os.environ["BERTH_TEST_IMAGE_DIGEST"]
    options = yr.InvokeOptions(image=image, registry_login=yr.RegistryLogin("ann", "swordfish"), min_instances=3)
    options.schedule_affinities = on("absent")
    yr.invoke(invoke_options=options)(os.getpid).invoke()
    until(lambda: len(asked) >= 3)
    assert [job["image"] for job in asked[:3]] == [image, f"{image}@{digest}", f"{image}@{digest}"]


def test_a_worker_imports_nothing_from_a_directory_that_its_program_does_not(start, tmp_path, monkeypatch):
    (tmp_path / "hmac.py").write_text("raise SystemExit('the wrong hmac')")
    monkeypatch.chdir(tmp_path)
    start()
    assert yr.get(yr.invoke(os.getcwd).invoke()) == str(tmp_path)


def test_workers_end_with_a_killed_program_even_if_busy_or_still_queued(run, lab):
    program = run("""
        import ctypes
        from berth.functions import _cluster, _launch
        _cluster.LEASE = _launch.LEASE = 3
        yr.init()

        @yr.instance
        class Hog:
            def hold_the_gil(self):
                print(os.getpid())
                ctypes.PyDLL(None).sleep(600)

        running = Hog.options(yr.InvokeOptions(cpu=1000)).invoke()
        running.hold_the_gil.invoke()
        nowhere = [yr.Affinity(yr.AffinityKind.INSTANCE, yr.AffinityType.REQUIRED, "absent")]
        queued = Hog.options(yr.InvokeOptions(schedule_affinities=nowhere, schedule_timeout_ms=-1)).invoke()
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        time.sleep(600)
    """)
    pid = program.answer()
    until(lambda: len(lab.live()) == 2)
    program.kill()
    until(lambda: has_ended(pid) and not lab.live(), within=30)
    # At worst, a worker gets its node just before its lease ends.
    assert _waiting.LEASE + _gate.CLAIM_WITHIN < 30


NAMED = """
    yr.init()

    @yr.instance
    class Store:
        def __init__(self, item):
            self.item = item

        def swap(self, item):
            self.item, old = item, self.item
            return old
"""


def test_a_detached_instance_is_for_its_owners_later_programs_and_no_one_elses(run, lab):
    with lab.new_user("ann") as ann, lab.new_user("bob") as bob:
        ann_token, bob_token = ann._channel.settings.token, bob._channel.settings.token
    create = NAMED + '    store = Store.options(name="store", lifetime="detached").invoke(sys.argv[1])\n'
    swap = "    print(yr.get(store.swap.invoke('next')))\n"
    unanswered = "    [store.swap.invoke(item) for item in [*range(2000), sys.argv[1]]]"
    run(create + unanswered, "ann's", token=ann_token).finish()
    assert run(create + swap, "bob's", token=bob_token).finish() == "bob's\n"
    assert run(create + swap, "ignored", token=ann_token).finish() == "ann's\n"
    find = NAMED + '    store = yr.get_instance("store")\n' + swap + "    store.terminate(is_sync=True)"
    assert run(find, token=ann_token).finish() == "next\n"
    assert [lab.client.job(f"@{worker.job_id}").status().owner for worker in lab.live()] == ["bob"]


def test_another_program_gets_a_value_that_a_far_instance_has_not_read(start, run):
    start(route="direct")
    ref = yr.put(bytes(4 << 20))

    @yr.instance
    class Shelf:
        def keep(self, refs):
            self.refs = yr.wait(refs)[0]

        def give(self):
            return self.refs

    yr.get(Shelf.options(name="shelf").invoke().keep.invoke([ref]))
    other = run("yr.init(); print(len(yr.get(yr.get(yr.get_instance('shelf').give.invoke())[0])))")
    assert other.answer() == 4 << 20


def test_a_worker_admits_nobody_without_its_key(program, lab):
    pid = yr.invoke(invoke_options=yr.InvokeOptions(min_instances=1))(os.getpid)
    before = yr.get(pid.invoke())
    worker = until(lambda: next((found for found in lab.live() if found.ports), None))
    spec = lab.client._channel.call("GetJob", {"jobId": worker.job_id})["job"]["spec"]
    name = _gate.Key(spec["env"]["BERTH_WORKER_KEY"]).socket_name(worker.job)
    wrong = _cluster.make_key()

    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(name)
        with pytest.raises(PermissionError):
            _gate.Channel(connection, wrong, accepting=False, tls=False)
        assert connection.recv(1) == b""
    # This client takes any certificate, so it is the worker that refuses.
    wrong.context(accepting=False).verify_mode = ssl.CERT_NONE
    with socket.create_connection(("127.0.0.1", worker.ports["calls"])) as connection:
        channel = _gate.Channel(connection, wrong, accepting=False, tls=True)
        with pytest.raises(ssl.SSLError, match=r"(?i)alert"):
            channel.hear()

    assert yr.get(pid.invoke()) == before
    assert not yr.get(yr.invoke(lambda: [name for name in os.environ if "BERTH_WORKER_KEY" in name]).invoke())
    with lab.new_user("bob") as bob:
        assert not bob._channel.call("GetJob", {"jobId": worker.job_id})["job"]["spec"]["env"]


def test_working_dir_ships_modules_but_not_what_git_ignores(run, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/helper.py").write_text("import os\ndef look():\n    return __file__, sorted(os.listdir())\n")
    (tmp_path / ".gitignore").write_text("*.secret\nprogram*.py\n")
    (tmp_path / "a.secret").touch()
    program = run("""
        sys.path.append("lib")
        import helper
        yr.init(yr.Config(working_dir="."))
        print(json.dumps(yr.get(yr.invoke(helper.look).invoke())))
    """)
    path, names = program.answer()
    assert not Path(path).is_relative_to(tmp_path)
    assert names == [".gitignore", "lib"]


def test_a_node_needs_only_python_of_the_same_version(run, tmp_path):
    bare, other = tmp_path / "bare", tmp_path / "other"
    for directory in (bare, other):
        directory.mkdir()
        (directory / "sh").symlink_to("/bin/sh")
    real = os.path.realpath(sys.executable)
    (bare / "python3").write_text(f'#!/bin/sh\nexec {real} -S "$@"\n')
    pretend = "import os, sys; sys.version_info = (3, 4, 0); exec(os.environ['BERTH_WORKER_START'])"
    (other / "python3").write_text(f'#!/bin/sh\nexec {real} -c "{pretend}"\n')
    for directory in (bare, other):
        (directory / "python3").chmod(0o755)
    program = run("""
        from berth.functions import _bundle
        sys.executable = "/no/such/python"
        _bundle.description()["digest"] = "that of files which the node lacks"
        yr.init()
        for line in sys.stdin:
            options = yr.InvokeOptions(env_vars={"PATH": os.path.abspath("bare" if "first" not in dir() else "other")})
            first = False
            try:
                print(json.dumps(yr.get(yr.invoke(lambda: yr.__file__).options(options).invoke())))
            except RuntimeError as error:
                print(json.dumps(str(error)))
    """)
    assert program.ask().startswith("/proc/self/fd/")
    assert "the program runs Python {}.{}, and this worker finds only 3.4".format(*sys.version_info) in program.ask()


def test_ctrl_c_leaves_the_program_whole(run):
    program = run("""
        yr.init()
        double = yr.invoke(lambda x: 2 * x)
        refs = []
        for _ in range(10):
            refs += [double.invoke(len(refs) + i) for i in range(2000)]
            try:
                yr.get(refs[-2000])
                print("null")
                yr.get(refs)
                time.sleep(600)
            except KeyboardInterrupt:
                pass
        print(json.dumps(yr.get(refs, 60) == list(range(0, 40000, 2))))
    """)
    for _ in range(10):
        program.answer()
        program.send_signal(signal.SIGINT)
    assert program.answer() is True


def test_the_readmes_example_starts_a_private_server_and_leaves_nothing(run, tmp_path_factory, capfd):
    example = HERE.parents[1] / "example_functions.py"
    assert example.read_text() in (HERE.parents[3] / "docs/reference/functions.md").read_text()
    home = tmp_path_factory.mktemp("home")
    environment = {name: value for name, value in clean_environment().items() if not name.startswith("XDG_")}
    environment |= {"HOME": str(home), "TMPDIR": str(home), "PATH": f"{Path(BINARY).parent}:/usr/bin:/bin"}
    assert run(example, environment=environment).finish() == "332833500\n"
    assert "a private one runs until this program ends" in capfd.readouterr().err
    assert not list(home.glob("berth-private-*"))

    program = run("yr.init(); print(yr.get(yr.invoke(os.getpid).invoke())); time.sleep(600)", environment=environment)
    pid = program.answer()
    program.kill()
    until(lambda: has_ended(pid) and not list(home.glob("berth-private-*")), within=30)


@pytest.mark.parametrize("named", ["BERTH_ADDR", "BERTH_DATA_DIR", "XDG_STATE_HOME", "an empty directory"])
def test_a_server_that_is_down_is_an_error_and_no_private_one_starts(lab, tmp_path, monkeypatch, named):
    for name in os.environ.keys() - clean_environment().keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(BINARY).parent), prepend=os.pathsep)
    data = tmp_path / "berth"
    data.mkdir()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        (data / "address").write_text(address)
        (data / "admin.token").write_text(lab.token)
        settings = {
            "BERTH_ADDR": {"BERTH_ADDR": address, "BERTH_TOKEN": lab.token},
            "BERTH_DATA_DIR": {"BERTH_DATA_DIR": data},
            "XDG_STATE_HOME": {"XDG_STATE_HOME": tmp_path},
            "an empty directory": {"BERTH_DATA_DIR": tmp_path},
        }
        for name, value in settings[named].items():
            monkeypatch.setenv(name, str(value))
        with pytest.raises(yr.UnreachableError, match="berth start"):
            yr.init()
    assert not yr.is_initialized()


def test_importing_the_package_loads_neither_the_client_nor_the_runtime(run):
    assert run("print(json.dumps([name for name in sys.modules if 'berth' in name]))").answer() == ["berth"]
    assert all(hasattr(yr, name) for name in yr.__all__)


@pytest.mark.parametrize("settings", ["", "log_to_driver=False", "route='direct'"])
def test_the_workers_of_a_program_that_ends_normally_succeed_and_lose_no_writes(run, lab, tmp_path, settings):
    program = run(f"""
        import atexit, gzip
        from berth.functions import _launch, _program
        _launch._DISMISS_WITHIN = _program._EXIT_WITHIN = 30  # the machine may be busy
        yr.init(yr.Config({settings}))

        @yr.instance
        class Writer:
            def __init__(self, name):
                self.file = gzip.open(name, "wt")
                self.file.write("kept")

            def ready(self):
                pass

        @yr.instance
        class AsyncWriter(Writer):
            async def ready(self):
                pass

        @yr.invoke
        def write():
            os.left_open = open("open", "w")
            os.left_open.write("kept")
            atexit.register(os.mkdir, "at-exit")

        writers = [Writer.invoke("terminated"), AsyncWriter.invoke("left")]
        yr.get([write.invoke(), *(writer.ready.invoke() for writer in writers)])
        writers[0].terminate()
        Writer.invoke("late")  # it is still starting at the end
        print(json.dumps(writers[0].instance_id.rpartition("-Writer")[0]))
    """)
    mark = program.answer()
    program.finish()
    until(lambda: not lab.live())
    ends = [(job.state, job.exit_code) for job in lab.client.jobs() if job.name.startswith(mark)]
    assert ends == [(yr.State.SUCCEEDED, 0)] * 4
    assert [gzip.decompress((tmp_path / name).read_bytes()) for name in ("terminated", "left")] == [b"kept"] * 2
    assert (tmp_path / "open").read_text() == "kept"
    assert (tmp_path / "at-exit").exists()


@pytest.mark.parametrize("route", ["direct", "tunnel"])
def test_a_far_detached_instance_gets_all_that_it_was_sent(run, route):
    create = f"""
        yr.init(yr.Config(route="{route}", log_to_driver=False))

        @yr.instance
        class Tally:
            total = 0

            def add(self, data):
                self.total += len(data)
                return self.total

        tally = Tally.options(name="tally", lifetime="detached").invoke()
    """
    run(
        create + "    yr.get(tally.add.invoke(''))\n        [tally.add.invoke(bytes(400_000)) for _ in range(30)]"
    ).finish()
    assert run(create + "    print(yr.get(tally.add.invoke('')))").answer() == 30 * 400_000
