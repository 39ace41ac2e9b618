"""Times isalab itself, as whole processes. docs/performance.md has the figures."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TINY_PROGRAM = Path(__file__).parent.parent / "tests" / "programs" / "xtea.arm.elf"
RUNS = 3


def seconds(cache: Path, *arguments: str | Path) -> float:
    command = [sys.executable, "-m", "isalab", *arguments]
    start = time.perf_counter()
    subprocess.run(
        command, env={**os.environ, "ISALAB_CACHE": str(cache)}, check=True, capture_output=True, timeout=900
    )
    return time.perf_counter() - start


def main() -> None:
    times: dict[str, list[float]] = {}
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            demo = ("sweep", "demo", "--jobs", "2", "--out", folder / "out")
            tasks: dict[str, tuple[str | Path, ...]] = {
                "the demo's 240 points on two threads, empty cache": demo,
                "the same again": demo,
                "one workload that is already built": ("run", "ecdh:curve=B-163"),
                "one workload, with its trial and compiles": ("run", "ecdh:curve=P-256"),
                "an ELF file of 450,000 instructions": ("run", TINY_PROGRAM),
            }
            for task, arguments in tasks.items():
                times.setdefault(task, []).append(seconds(folder / "cache", *arguments))
    print(f"The median of {RUNS} runs")
    for task, taken in times.items():
        print(f"{statistics.median(taken):6.2f} s  {task}")


if __name__ == "__main__":
    main()
