"""How builds are shared among threads, and plots among processes."""

import functools
import os
import sys
import threading
import time

import pytest

from isalab._base import cache, processes
from isalab._cores.hardware import SetCost
from isalab._report.drawing import draw_all
from isalab._report.layout import Layout
from isalab._study.reading import read_results
from isalab._study.study import Study
from isalab._study.sweep import Sweep
from isalab._study.workers import Threads
from sweeping import MULTIPLY, XTEA, sweep

PATIENCE = 30


def test_a_task_that_waits_for_a_shared_entry_leaves_its_turn_to_the_next():
    asking, third_ran, results = threading.Semaphore(0), threading.Event(), []

    def make():
        return b"in time" if third_ran.wait(PATIENCE) else b"too late"

    def ask(_):
        asking.release()
        return cache.cached("trials", "shared", make)

    with cache.empty(), Threads(2) as workers:
        for _ in range(2):
            workers.submit(ask, results.append)
            assert asking.acquire(timeout=PATIENCE)
        workers.submit(lambda _: third_ran.set(), lambda _: None)
        while workers.busy:
            workers.wait()
    assert results == [b"in time"] * 2


def test_a_task_that_holds_a_lock_keeps_its_turn_while_it_waits_for_an_entry():
    lock, making, holding, results = threading.Lock(), threading.Event(), threading.Event(), []

    def make():
        making.set()
        holding.wait(PATIENCE)
        time.sleep(0.2)
        return b"entry"

    def ask(_):
        if not lock.acquire(timeout=5):
            return b"stuck"
        holding.set()
        entry = cache.cached("kernels", "shared", make, gives_way=False)
        lock.release()
        return entry

    with cache.empty(), Threads(1) as workers:
        threading.Thread(target=cache.cached, args=("kernels", "shared", make)).start()
        assert making.wait(PATIENCE)
        for _ in range(2):
            workers.submit(ask, results.append)
        while workers.busy:
            workers.wait()
    assert results == [b"entry"] * 2


def test_no_more_tasks_run_at_once_than_there_are_jobs():
    all_three, met = threading.Barrier(3), []

    def meet(_):
        try:
            all_three.wait(0.5)
        except threading.BrokenBarrierError:
            return False
        return True

    with Threads(2) as workers:
        for _ in range(3):
            workers.submit(meet, met.append)
        while workers.busy:
            workers.wait()
    assert met == [False] * 3


@pytest.mark.parametrize(("jobs", "is_beside"), [(1, False), (2, True)])
def test_gates_are_counted_beside_the_builds_if_there_is_a_second_job(cli, tmp_path, monkeypatch, jobs, is_beside):
    counting, seen, run = threading.Event(), [], Sweep.run

    def count(*_, **__):
        counting.set()
        return SetCost(7, 2, 5, 0)

    def watched(*arguments):
        seen.append(counting.wait(PATIENCE if is_beside else 0.2))
        run(*arguments)

    monkeypatch.setattr("isalab._cores.hardware.of_set", count)
    monkeypatch.setattr("isalab._ext.synthesis.yosys_version", lambda: "any")
    monkeypatch.setattr(Sweep, "run", watched)
    study = f'workloads = "{MULTIPLY}"\naxes.ext = [[], ["poly_mul"]]'
    _, rows = sweep(cli, tmp_path, study, "--jobs", jobs, "--no-cache")
    assert (seen, rows[1]["gates"], rows[1]["added_gates"]) == ([is_beside], "7", "5")


HELPERS = {
    "ends at once": "exit 1",
    "prints something else first": "echo Using a banner; exec cat >/dev/null",
    "ends in the middle of a plot": "echo ready; head -c 100 >/dev/null",
}


@pytest.mark.parametrize("script", HELPERS.values(), ids=HELPERS)
def test_the_plots_of_a_process_that_fails_are_drawn_all_the_same(cli, tmp_path, monkeypatch, script):
    plots = "".join(f'[[plots]]\nname = "{name}"\nkind = "bars"\n' for name in "abc")
    sweep(cli, tmp_path, f'workloads = ["{XTEA}"]\naxes.pipeline.width = [1, 2]\n{plots}')
    layout = Layout(read_results(tmp_path / "out" / "results.csv"), {})
    views = Study(str(tmp_path / "study.toml")).views.plots
    helper = tmp_path / "python"
    helper.write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n{script}\n")
    helper.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(helper))
    monkeypatch.setattr("isalab._report.drawing._LEAST_FILES_IN_A_PROCESS", 1)
    drawn = draw_all(layout, views, ["svg"], jobs=2)
    assert (tmp_path / "started").exists()
    assert [drawing.name for drawing in drawn] == ["a", "b", "c"]
    assert drawn == draw_all(layout, views, ["svg"], jobs=1)


def test_tasks_start_in_the_order_given():
    started = []

    def task(number, stop):
        started.append(number)
        time.sleep(0.002)

    with Threads(1) as workers:
        for number in range(50):
            workers.submit(functools.partial(task, number), lambda _: None)
        while workers.busy:
            workers.wait()
    assert started == list(range(50))


def leave_entry():
    cache.cached("test", "left", lambda: str(os.getpid()).encode())


@pytest.mark.helped
def test_another_process_fills_the_cache_once_and_its_failure_is_left_to_the_caller(monkeypatch):
    monkeypatch.setattr(processes, "local_cores", lambda: 2)
    ran = []
    with cache.empty():
        for _ in range(2):
            processes.filling_the_cache("key", lambda: ran.append(1), leave_entry)
        assert ran == [1] and int(cache.cached("test", "left", lambda: b"0")) not in (0, os.getpid())
        processes.filling_the_cache("other", lambda: ran.append(2), functools.partial(int, "no number"))
    assert ran == [1, 2]


def make_once(log):
    def make():
        with log.open("a") as file:
            file.write("made\n")
        time.sleep(1.5)
        return b"entry"

    return cache.cached("trials", "between processes", make)


def test_of_a_process_and_its_helper_only_one_makes_an_entry(tmp_path):
    log, deadline = tmp_path / "log", time.monotonic() + PATIENCE
    with cache.empty(), processes.helped_by(1, [functools.partial(make_once, log)]):
        while not log.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert log.exists()
        assert make_once(log) == b"entry"
    assert log.read_text() == "made\n"
