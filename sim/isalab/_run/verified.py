"""Runs a workload's program and checks its answer. A wrong answer gives no measurement."""

from collections.abc import Mapping, Sequence

from isalab._base.errors import RunError
from isalab._cores.core import Core
from isalab._run.simulate import Executable, Measurement, Options
from isalab._workloads.catalogue import Value
from isalab._workloads.family import Arrays, shown
from isalab._workloads.instance import Instance
from isalab._workloads.problem import Case


def run(
    executable: Executable, instance: Instance, values: Mapping[str, Value], cores: Sequence[Core], options: Options
) -> tuple[list[Measurement], Arrays]:
    case = instance.case(values)
    has_extensions = bool(executable.extensions.instructions)
    advice = "; `isalab ext check` tests the enabled instructions' bindings" if has_extensions else ""
    try:
        measurements, arrays = executable.call(case.inputs, instance.word, cores, options, case.byte_outputs)
    except RunError as error:
        raise type(error)(f"{error}{advice}") from None
    return measurements, checked(executable.label, case, arrays, advice)


def checked(label: str, case: Case, arrays: Arrays, advice: str = "") -> Arrays:
    outputs = case.read(arrays)
    for name, expected in case.expected.items():
        if outputs[name] != expected:
            raise RunError(f"{label}: wrong answer: {name} is {shown(outputs[name])}, not {shown(expected)}{advice}")
    return outputs
