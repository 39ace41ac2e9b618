"""`--scheduler`, with a real Dask scheduler and worker processes on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess

import distributed
import pytest

from support import ROOT
from sweeping import INVERT, MULTIPLY, XTEA, counts, ended, process, spinner, sweeping, until

ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    """Each process has a folder and a cache of its own, so a path from the study leads nowhere."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self.workers = folder, stack, {}
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "-m", "distributed.cli.dask_scheduler", "--port", 0, "--scheduler-file", file
        )
        self.address = json.loads(until(lambda: file.exists() and file.read_text().endswith("}") and file.read_text()))[
            "address"
        ]
        self.client = stack.enter_context(distributed.Client(self.address, set_as_default=False))

    def _start(self, name, *arguments):
        (home := self._folder / name).mkdir()
        started = process(*arguments, *ON_LOOPBACK, cwd=home, cache=home / "cache", stderr=subprocess.DEVNULL)
        return self._stack.enter_context(started)

    def add(self, *names):
        for name in names:
            options = ("--nthreads", 1, "--no-nanny", "--name", name, "--local-directory", self._folder / name)
            self.workers[name] = self._start(name, "-m", "distributed.cli.dask_worker", self.address, *options)
        self.client.wait_for_workers(len(self.workers), timeout=120)

    def busy(self):
        """The names of the workers that have a task."""
        names = {address: worker["name"] for address, worker in self.client.scheduler_info()["workers"].items()}
        return [names[address] for address, tasks in self.client.processing().items() if tasks]


@pytest.fixture
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.mark.long
def test_the_table_is_the_local_one_though_a_worker_is_killed(cli, tmp_path, cluster):
    (tmp_path / "field.toml").write_text('polynomial = "x^163+x^7+x^6+x^3+1"')
    (tmp_path / "mine.toml").write_text((ROOT / "isa_ext" / "poly_mul.toml").read_text())
    (tmp_path / "wide.toml").write_text('extends = "xscale"\npipeline.width = 2')
    (tmp_path / "own.elf").write_bytes(XTEA.read_bytes())
    (tmp_path / "where.h").write_text("#define WHERE 4")
    (tmp_path / "wild.c").write_text('#include "where.h"\nint main(void) { return *(volatile int *)WHERE; }')
    workloads = [MULTIPLY, INVERT.replace("curve=B-163", "field=field.toml"), "own.elf", "wild.c"]
    axes = 'axes.ext = [[], "mine.toml"]\naxes.dcache.ways = [32, 3, 2]'
    (tmp_path / "study.toml").write_text(f'workloads = {workloads}\ncore = "wide.toml"\nseeds = 2\n{axes}')
    cluster.add("one", "two")
    # Stopped first, it cannot finish the tasks that it has been given.
    os.kill(cluster.workers["two"].pid, signal.SIGSTOP)
    with sweeping(tmp_path, "--scheduler", cluster.address) as started:
        until(lambda: "two" in cluster.busy())
        assert started.poll() is None
        cluster.workers["two"].kill()
        status, messages = ended(started)
    assert (status, counts(messages)) == (1, (24, 0))
    assert not (tmp_path / "cache" / "programs").exists(), "the workers were to build the workloads"
    assert cli("sweep", "study.toml", "--out", "local", "--formats", "csv").status == 1
    assert (tmp_path / "out" / "results.csv").read_bytes() == (tmp_path / "local" / "results.csv").read_bytes()


@pytest.mark.long
def test_ctrl_c_frees_the_workers_and_another_build_of_isalab_is_refused(tmp_path, cluster):
    axes = f"axes.memory.latency = {list(range(1, 99))}"
    (tmp_path / "study.toml").write_text(f'workloads = "{spinner(tmp_path, "spin.S", 2_000_000_000)}"\n{axes}')
    with sweeping(tmp_path, "--scheduler", cluster.address, "--no-memo") as started:
        until(lambda: "Waiting for workers" in started.stderr.readline())
        cluster.add("one")
        running = "len(__import__('isalab._study.cluster')._study.cluster._running)"
        until(lambda: any(cluster.client.run(lambda: eval(running)).values()))
        started.send_signal(signal.SIGINT)
        assert ended(started)[0] == 130
    # Its only thread is free again.
    cluster.client.submit(exec, "import isalab._study.cluster as c; c.own_digest = lambda: 'other'", {}).result(120)
    with sweeping(tmp_path, "--scheduler", cluster.address) as started:
        status, messages = ended(started)
    assert (status, "error: a worker has another build of isalab" in messages) == (2, True)


def test_a_scheduler_that_dies_stops_the_sweep_with_a_message(tmp_path, cluster):
    (tmp_path / "study.toml").write_text(f'workloads = "{XTEA}"')
    with sweeping(tmp_path, "--scheduler", cluster.address) as started:
        until(lambda: cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        cluster.client.close()
        cluster.scheduler.kill()
        status, messages = ended(started)
    assert (status, f"error: {cluster.address}: the cluster failed" in messages) == (2, True)


def test_a_scheduler_that_is_not_there(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("isalab._study.cluster._SECONDS_TO_CONNECT", 0.2)
    (tmp_path / "study.toml").write_text(f'workloads = "{XTEA}"')
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        outcome = cli("sweep", "study.toml", "--scheduler", address, "--no-cache")
    assert outcome.status == 2
    assert outcome.err.splitlines()[-1].startswith(f"error: {address}: no Dask scheduler can be reached")
