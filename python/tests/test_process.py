"""Signals, threads, forks, panics and memory."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest

import ipusim

# It would take hours.
ENDLESS = """(tiles: 4, inputs: [(name: "x", source: "random:f32:4x20000")], outputs: ["y"],
    steps: [Repeat(times: 1000000, steps: [ArgMax(input: "x", output: "y", axis: 1)])])"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="it forks, or reads /proc")


class Stop(Exception):
    pass


@pytest.fixture
def endless():
    Path("endless.ron").write_text(ENDLESS)
    return "endless.ron"


def simulate(seed):
    """Large enough to use the pool of threads."""
    x = numpy.random.default_rng(seed).normal(size=(64, 4096)).astype("f4")
    run = ipusim.argmax(x, axis=1, tiles=64)
    assert run.outputs["indices"].tolist() == x.argmax(1).tolist()
    return run


@linux
@pytest.mark.parametrize("call", ["run('endless.ron'", "study('endless.ron', tiles=[2, 4]"])
def test_ctrl_c_stops_a_long_call_and_later_calls_work(endless, call):
    program = f"""
import ipusim
try:
    ipusim.{call}, progress=lambda done, total: print("working", flush=True))
except KeyboardInterrupt:
    print("stopped", ipusim.argmax([1, 3, 2]).outputs["indices"])"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c
    ) as child:
        try:
            assert child.stdout.readline() == "working\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0].endswith("stopped 1\n")
        finally:
            child.kill()


def hear_ctrl_c():
    """A shell's background jobs start with it ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@linux
def test_ctrl_c_ends_the_command(endless):
    arguments = [sys.executable, "-m", "ipusim", "-v", "run", endless]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, preexec_fn=hear_ctrl_c) as child:
        try:
            child.stderr.readline()
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=60) == -signal.SIGINT
        finally:
            child.kill()


def test_the_command_gives_its_statuses_and_loads_no_numpy():
    def command(*arguments):
        return subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "ipusim", *arguments], capture_output=True, text=True
        )

    version = command("--version")
    assert version.stdout == f"ipusim {ipusim.__version__}\n" and "numpy" not in version.stderr
    assert command("argmax", "absent.npy").returncode == command("--nonsense").returncode == 2


def test_other_threads_run_during_a_call(endless):
    started, finished = threading.Event(), threading.Event()

    def progress(done, total):
        started.set()
        if finished.is_set():
            raise Stop

    # With so long a turn, the call's thread would never be made to give up the lock.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(ipusim.run, endless, progress=progress)
            started.wait()
            simulate(0)
            finished.set()
            assert isinstance(call.exception(), Stop)
    finally:
        sys.setswitchinterval(interval)


def test_progress_counts_steps_and_may_itself_simulate(endless):
    seen = []

    def progress(done, total):
        seen.extend([(done, total)] if total else [])
        if len(seen) == 3:
            simulate(0)
            raise Stop

    with pytest.raises(Stop):
        ipusim.run(endless, progress=progress)
    assert seen[0][0] < seen[2][0] < 1_000_000 < seen[2][1]


def test_a_bar_is_drawn_and_cleared(capsys, monkeypatch):
    monkeypatch.setattr("ipusim._progress.QUIET_SECONDS", 0)
    for wanted, is_drawn in [(True, True), (None, False)]:
        monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
        with ipusim._progress.Progress(wanted, "steps") as show:
            show(1500, 3000)
        drawn = capsys.readouterr().err
        assert ("#-" in drawn and "1,500/3,000 steps" in drawn and drawn.endswith(" \r")) == is_drawn


def test_threads_each_run_simulations():
    with ThreadPoolExecutor(4) as pool:
        assert [run.profile for run in pool.map(simulate, range(8))] == [simulate(seed).profile for seed in range(8)]


def simulate_and_count_threads(seed):
    return simulate(seed), len(os.listdir("/proc/self/task"))


@linux
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_start_threads_of_their_own():
    expected = [simulate(seed).profile for seed in range(4)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        runs, threads = zip(*pool.map_async(simulate_and_count_threads, range(4)).get(120), strict=True)
        with pytest.raises(ipusim.Error, match="absent"):
            pool.apply(ipusim.argmax, ["absent.npy"])
    assert [run.profile for run in runs] == expected
    assert min(threads) >= min(2, len(os.sched_getaffinity(0)))


def test_a_panic_is_an_ordinary_exception():
    with pytest.raises(ipusim.InternalError, match="bug in ipusim: on purpose"):
        ipusim._native.panic("on purpose")
    simulate(0)


@linux
def test_calls_keep_nothing():
    def resident_after(calls):
        for _ in range(calls):
            ipusim.argmax(x, axis=1)
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    x = numpy.eye(4, dtype="f2")
    references, before = sys.getrefcount(x), resident_after(300)
    assert resident_after(10_000) - before < 512 << 10
    assert sys.getrefcount(x) == references
