"""What a search asks of one program with some instructions. Each is done in a process of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from isalab._base.errors import InputError
from isalab._build import own_code
from isalab._build.machine import Machine
from isalab._cores.core import Core, Setting
from isalab._discover import flows
from isalab._discover.cones import Cones, Site, in_long_arithmetic
from isalab._discover.latency import Costs
from isalab._ext.definition import MAX_REGISTER_INPUTS, read_all
from isalab._ext.encoding import Extensions
from isalab._match.cutter import Cutter
from isalab._match.graph import Node
from isalab._peers.prepared import Prepared
from isalab._run import matching, trial
from isalab._run.simulate import Options, Profiled
from isalab._run.target import ABORTED, parse_target
from isalab._workloads.catalogue import Value, Workload
from isalab._workloads.instance import Instance

# The most operations in a cone: that our compiler matches, and that is still a short instruction.
_IN_KERNELS, _IN_C = 7, 16
# With a smaller share of its cycles in long arithmetic, a user's program is not tried with the library.
_LONG = 0.02


@dataclass(frozen=True)
class Job:
    target: str
    core: str
    overrides: Mapping[str, Setting]
    ext: Sequence[str]
    max_instructions: int | None

    @property
    def options(self) -> Options:
        return Options.of(self.max_instructions, no_memo=False)

    @property
    def machine(self) -> Machine:
        core = Core.read(self.core).for_building(self.overrides)
        return Machine(core, Extensions.of(read_all(self.ext), core.architecture))

    def prepared(self) -> Prepared:
        return Prepared.of(self.target, self.core, self.ext, self.overrides, self.options, None)


class Measured(NamedTuple):
    """As `isalab run` gives it."""

    cycles: int
    instructions: int
    executed: dict[str, int]
    matched: list[dict[str, Any]]
    warnings: list[str]


class Hints(NamedTuple):
    """What spares a screening some work."""

    algorithms: Mapping[str, Value] | None = None
    functions: Sequence[str] = ()


class Survey(NamedTuple):
    sites: list[Site]
    hints: Hints
    products: set[str]
    """The kinds of long arithmetic that it may have: `mul` stands for integers, and `clmul` for polynomials."""


def measure(job: Job) -> Measured:
    ready = job.prepared()
    result = ready.measure(job.options)
    own, warnings = result.measurement, [*ready.warnings, *ready.program.warnings, *result.measurement.warnings]
    if own.aborted:
        raise InputError(f"{job.target}: {ABORTED}")
    figures = own.cycles, own.instructions, own.custom_instructions
    return Measured(*figures, ready.program.matched, warnings)


def screen(job: Job, hints: Hints) -> float:
    """Its cycles in code that is made in haste. Its answer is checked all the same."""
    target, machine = parse_target(job.target), job.machine
    if isinstance(target, Workload):
        instance, core = Instance.of(target, machine.core.architecture), machine.core.overridden(job.overrides)
        return trial.roughly(instance, machine, core, job.options, hints.algorithms)
    assert not isinstance(target, Path)
    with own_code.sources(target, machine) as sources:
        return matching.roughly(job.target, sources, job.options, hints.functions)


def survey(job: Job) -> Survey:
    ready, options = job.prepared(), replace(job.options, profile=True)
    program, machine, measured = ready.program, job.machine, ready.measure(options).measurement
    assert isinstance(measured, Profiled)
    if instance := program.instance:
        hot, most = list(flows.of_workload(program, machine, measured)), _IN_KERNELS
        hints = Hints(program.values if instance.word == machine.core.architecture.word else None)
        products = {kind for kind, own in (("mul", "mul"), ("clmul", "gf2_mul")) if instance.problem.concerns(own)}
    else:
        assert program.project
        with own_code.sources(program.project, machine) as sources:
            if why := matching.obstacle(sources):
                raise InputError(f"{job.target}: no instruction can be matched in it, since {why}")
            hot, most = list(flows.of_own_code(program, sources, measured, options)), _IN_C
        claimed = program.project.file.computes
        is_ours = any(b"<kernels.h>" in path.read_bytes() for path in program.project.sources)
        is_long = in_long_arithmetic(hot) > _LONG * measured.cycles
        products = {"mul", "clmul"} if claimed or is_ours else {"mul"} if is_long else set()
        hints = Hints(functions=sorted({flow.function for flow in hot}))
    costs, numbers = Costs.of(ready.core), dict[Node, int]()
    cutter = Cutter(costs.word, MAX_REGISTER_INPUTS)
    sites = [site for flow in hot for site in Cones(flow, cutter, costs, most).sites(measured.cycles, numbers)]
    return Survey(sites, hints, products)
