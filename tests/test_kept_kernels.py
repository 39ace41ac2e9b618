"""What the compiler has found out about a kernel serves every later program, and changes no code."""

import os
import shutil
import subprocess
import sys

import pytest

from isalab._base import cache
from isalab._build import machine
from support import build, pinned

KEPT = ("kernels", "searches")
PRODUCT = pinned("field-mul", "prime", curve="P-192", warm_up=True)


def kept(folder):
    return {kind: {path.name for path in (folder / kind).iterdir()} for kind in KEPT}


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    "arguments",
    [
        f"{PRODUCT} --core cortex-m0plus --ext muladd --ext add2",
        "x25519 --core cortex-m4",
        "encrypt:cipher=idea --core atmega128",
        "x25519 --core cell-spu",
    ],
)
def test_another_process_gets_the_same_program_from_what_is_kept_and_has_nothing_to_add(tmp_path, arguments):
    def built(seed):
        command = [sys.executable, "-m", "isalab", "build", *arguments.split(), "--out", tmp_path / seed]
        environment = os.environ | {"PYTHONHASHSEED": seed, "ISALAB_CACHE": str(folder)}
        subprocess.run(command, env=environment, check=True, capture_output=True, timeout=300)
        return (tmp_path / seed / "program.elf").read_bytes(), kept(folder)

    folder = tmp_path / "cache"
    first = built("1")
    for kind in ("programs", "trials"):
        shutil.rmtree(folder / kind, ignore_errors=True)
    assert all(first[1].values()) and built("2") == first


@pytest.fixture
def afresh():
    machine._compiler.cache_clear()
    with cache.empty():
        yield cache.folder()


def test_an_instruction_that_a_kernel_does_not_use_asks_for_no_new_search(afresh):
    plain = build(PRODUCT)
    before = kept(afresh)
    assert build(PRODUCT, ["mulgf2"], use="always").executable.elf != plain.executable.elf
    after = kept(afresh)
    assert after["searches"] == before["searches"] and after["kernels"] > before["kernels"]


@pytest.mark.long
@pytest.mark.helped
@pytest.mark.parametrize("target", ["rsa-verify:bits=512", "ecdh:curve=P-192"])
def test_a_trial_that_two_processes_share_gives_the_program_of_one(monkeypatch, target):
    made = []
    for cores in (1, 2):
        monkeypatch.setattr("isalab._base.processes.local_cores", lambda cores=cores: cores)
        machine._compiler.cache_clear()
        with cache.empty():
            made.append(build(target, on="cv32e40p").executable.elf)
            assert (cache.folder() / "filled").exists() == (cores == 2)
    assert made[0] == made[1]
