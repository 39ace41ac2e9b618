"""The cores whose Verilog isalab can run, and where that comes from."""

import functools
import importlib.metadata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from isalab._base.errors import InputError, UnsuitableError, unknown
from isalab._cores.core import Core
from isalab._sets import riscv

KEY, NONE = "rtl", "none"
HERE = Path(__file__).parent


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    """As the extra `rtl` pins it. It decides the cycles, and the edits are for its very text."""
    first: tuple[str, ...]
    """The files that Verilator cannot find by a module's name, in the order in which it has to read them."""
    others: tuple[str, ...]

    def installed(self) -> importlib.metadata.Distribution:
        advice = "pip install 'isalab[rtl]'"
        if not (found := next(iter(importlib.metadata.distributions(name=self.name)), None)):
            raise InputError(f"the back end rtl needs the package {self.name}: {advice}")
        if found.version != self.version:
            raise InputError(f"the back end rtl needs {self.name} {self.version}, not {found.version}: {advice}")
        return found

    def files(self) -> Mapping[str, str]:
        folder = Path(str(self.installed().locate_file(self.name.replace("-", "_"))), "system_verilog")
        return _read(folder, self.first + self.others)


@functools.cache
def _read(folder: Path, patterns: tuple[str, ...]) -> Mapping[str, str]:
    return {path.name: path.read_text("utf-8") for pattern in patterns for path in sorted(folder.glob(pattern))}


@dataclass(frozen=True)
class Design:
    name: str
    """That of the library's core that describes it."""
    package: Package
    wrapper: str
    macros: Mapping[str, str] = field(default_factory=dict)
    optional_sets: frozenset[str] = frozenset()
    """Those that a parameter adds to RV32IMC."""
    takes_instructions: bool = False

    def macros_for(self, core: Core) -> dict[str, str]:
        """It raises if the core's architecture has more than the Verilog."""
        name = core.architecture.name
        sets = set(riscv.extensions(name)) - {*"imc"} if name.startswith("rv32") else None
        if sets is None or not sets <= self.optional_sets:
            has = "".join(f"_{own}" for own in sorted(self.optional_sets))
            where = core.settings["architecture"].origin
            raise UnsuitableError(f"{where}: the RTL of {self.name} has no more than rv32imc{has}, so not {name}")
        return {**self.macros, "ISALAB_BIT_MANIPULATION": "RV32BFull" if sets else "RV32BNone"}


IBEX = Package(
    "pythondata-cpu-ibex",
    "0.0.post2937",
    ("rtl/ibex_pkg.sv",),
    (
        "rtl/*.sv",
        "vendor/lowrisc_ip/ip/prim/rtl/prim_assert*",
        "vendor/lowrisc_ip/ip/prim/rtl/prim_flop_macros.sv",
        "vendor/lowrisc_ip/dv/sv/dv_utils/dv_fcov_macros.svh",
    ),
)
CV32E40P = Package(
    "pythondata-cpu-cv32e40p",
    "1.0.1.post1909",
    (*(f"rtl/include/cv32e40p_{own}pkg.sv" for own in ("apu_core_", "fpu_", "")), "rtl/cv32e40p_register_file_ff.sv"),
    ("rtl/*.sv",),
)


def _ibex(name: str, multiplier: str, is_fast: bool) -> Design:
    """The parameters are those of the package's `ibex_configs.yaml`."""
    switches = dict.fromkeys(("ISALAB_BRANCH_TARGET_ALU", "ISALAB_WRITEBACK_STAGE"), str(int(is_fast)))
    sets = frozenset(("zba", "zbb", "zbc", "zbs", "zbkb", "zbkc"))
    return Design(name, IBEX, "ibex.sv", {"ISALAB_MULTIPLIER": multiplier, **switches}, sets)


DESIGNS = {
    design.name: design
    for design in (
        _ibex("ibex-small", "RV32MFast", is_fast=False),
        _ibex("ibex-maxperf", "RV32MSingleCycle", is_fast=True),
        Design("cv32e40p", CV32E40P, "cv32e40p.sv", takes_instructions=True),
    )
}


def of(core: Core) -> Design:
    if (name := core.get(KEY, NONE)) == NONE:
        raise UnsuitableError(
            f"{core.name} has no RTL; the back end rtl runs {', '.join(DESIGNS)} and the cores that extend them"
        )
    if name not in DESIGNS:
        raise core.error(KEY, unknown("RTL", name, [*DESIGNS, NONE]))
    return DESIGNS[name]
