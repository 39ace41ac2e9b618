"""Short ways to run a study, in this process or in one of its own."""

import contextlib
import csv
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time

from support import PROGRAMS, pinned

XTEA, SORT = PROGRAMS / "xtea.arm.elf", PROGRAMS / "sort.arm.elf"
MULTIPLY = pinned("field-mul", "binary", curve="B-163", mul="schoolbook", comb_window=None, column_width=None)
INVERT = pinned("field-invert", "binary", curve="B-163")


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def sweep(cli, folder, text, *more, formats="csv"):
    (folder / "study.toml").write_text(text)
    outcome = cli("sweep", "study.toml", "--out", "out", "--formats", formats, *more)
    results = folder / "out" / "results.csv"
    return outcome, rows_of(results) if results.exists() else None


def counts(messages):
    """How many cores a sweep says that it simulated, and how many points it had from the store."""
    return tuple(map(int, re.search(r"(\d+) simulated, (\d+) from the store", messages).groups()))


@contextlib.contextmanager
def process(*arguments, cwd, cache, **options):
    """Python, in a process group that is killed afterwards."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
    command, environment = [sys.executable, *map(str, arguments)], {**os.environ, "ISALAB_CACHE": str(cache)}
    with subprocess.Popen(command, cwd=cwd, env=environment, start_new_session=True, **options) as started:
        try:
            yield started
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(started.pid, signal.SIGKILL)


def sweeping(folder, *more, out="out", **options):
    """`study.toml`, with the folder's own cache."""
    arguments = ("-m", "isalab", "sweep", "study.toml", "--out", out, "--formats", "csv", *more)
    return process(*arguments, cwd=folder, cache=folder / "cache", **options)


def ended(started):
    """Its exit status and its messages."""
    messages = started.communicate(timeout=120)[1]
    assert "Traceback" not in messages, messages
    return started.returncode, messages


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def entries(cache):
    """How many the store has."""
    try:
        with contextlib.closing(sqlite3.connect(f"file:{cache}/results.sqlite?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM entries").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def spinner(folder, name, turns):
    """A program that takes as long as one likes."""
    (folder / name).write_text(f".globl main\nmain:\nldr r0, ={turns}\n1: subs r0, r0, #1\nbne 1b\nbx lr\n")
    return name


def invented(folder, cycles):
    """A results.csv of the cycles that each workload takes with `poly_mul` at each latency. Without, it takes 1000."""
    lines = ["workload,core,ext,units.poly.latency,cycles,instructions,ipc,speedup,status,reason,gates,depth,baseline"]
    for workload, counts in cycles.items():
        for ext, gates in (("none", ""), ("poly_mul", 50)):
            for latency, count in zip((1, 2, 4, 12), counts if gates else [1000] * 4, strict=True):
                figures = f"{count},500,{500 / count},{1000 / count},ok" if count else ",,,,failed"
                lines.append(f"{workload},arm,{ext},{latency},{figures},,{gates},{gates},ext=none")
    (folder / "results.csv").write_text("\n".join(lines))
    return folder / "results.csv"
