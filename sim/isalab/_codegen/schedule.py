"""Orders the steps of a block so that no result is needed before it is ready, within the registers that there are."""

import functools
import math
import operator
from collections.abc import Collection, Sequence

from isalab._codegen.groups import in_groups
from isalab._codegen.statements import Element
from isalab._codegen.steps import Pipeline, Step, last_uses, may_be_same, pressure

# Looking further for an element's last access costs time, and rarely finds a register to keep it in.
_REACH = 250
# Registers held back from keeping elements, and the share of each latency to hide. The first that fits is taken.
_ATTEMPTS = ((3, 1.0), (5, 1.0), (99, 1.0), (99, 0.8), (99, 0.6), (99, 0.4), (99, 0.2))


def _keep_elements(steps: Sequence[Step], kept: Collection[int], registers: int) -> list[Step]:
    """Drops a load where a register can hold the element since its last access. The shortest waits go first."""
    overwritten = {step.inputs[position] for step in steps for _, position in step.ties}
    floating = {register for step in steps if step.floats for register in step.inputs}
    held: dict[Element, tuple[int, int]] = {}
    chances = []
    for at, step in enumerate(steps):
        if step.element is None:
            continue
        register = step.outputs[0] if step.loads else step.inputs[0]
        if step.stores:
            held = {e: last for e, last in held.items() if at - last[0] < _REACH and not may_be_same(e, step.element)}
        elif step.element in held and register not in kept and at - held[step.element][0] < _REACH:
            chances.append((at - held[step.element][0], at, held[step.element][1], register))
        if register in overwritten and step.loads and register not in floating:
            held.pop(step.element, None)
        elif register >= 0 and register not in kept and register not in overwritten:
            held[step.element] = (at, register)

    counts, last = pressure(steps, kept), last_uses(steps, kept)
    same: dict[int, int] = {}

    def find(register: int) -> int:
        while register in same:
            register = same[register]
        return register

    for _, at, earlier, register in sorted(chances):
        earlier = find(earlier)
        # A register that is going to be overwritten must by then have had all its other uses.
        if register in overwritten and (last[earlier] > at or earlier in floating or register in floating):
            continue
        if earlier not in overwritten and max(counts[last[earlier] : at], default=0) < registers:
            counts[last[earlier] : at] = [count + 1 for count in counts[last[earlier] : at]]
            same[register] = earlier
            last[earlier] = max(last[earlier], last[register])
            overwritten |= {earlier} if register in overwritten else set()
            floating |= {earlier} if register in floating else set()
    steps = [step for step in steps if not (step.loads and step.outputs[0] in same)]
    return _without_dead_stores(
        [s._replace(inputs=tuple(map(find, s.inputs))) if same.keys() & s.inputs else s for s in steps]
    )


def _without_dead_stores(steps: Sequence[Step]) -> list[Step]:
    overwritten: dict[str, set[Element]] = {}
    alive = []
    for step in reversed(steps):
        if step.element is not None:
            later = overwritten.setdefault(step.element.array, set())
            if step.loads:
                later -= {element for element in later if may_be_same(element, step.element)}
            elif step.element in later:
                continue
            else:
                later.add(step.element)
        alive.append(step)
    return alive[::-1]


def _ordered(steps: Sequence[Step], pipeline: Pipeline, share: float) -> list[Step]:
    """From the last step to the first, each takes the latest free issue slots that its users allow."""
    needed_at: dict[int, int] = {}
    loaded_at: dict[str, dict[Element, int]] = {}
    unit_taken_at: dict[str, int] = {}
    next_fixed = next_store = not_after = 0
    taken: set[int] = set()
    times = []

    def slots(cycles: int) -> int:
        return max(1, math.ceil(cycles * pipeline.width * share))

    @functools.cache
    def costs(name: str) -> tuple[str, int, int, int, int, int]:
        unit, rule = pipeline.classes[name].unit, pipeline.classes[name].cases[-1]
        interval = slots(rule.interval) if rule.interval > rule.issue else 0
        return unit, rule.issue, slots(rule.result), slots(rule.second), interval, slots(2 * rule.second)

    for step in reversed(steps):
        unit, issue, result, second, interval, lag = costs(step.timing)
        element, loads = step.element, step.loads
        time = -issue if step.floats else min(next_fixed - issue, not_after)
        for position, register in enumerate(step.outputs):
            time = min(time, needed_at.get(register, 0) - (second if position in step.late else result))
        if interval:
            time = min(time, unit_taken_at.get(unit, 0) - interval)
        if loads:
            time = min(time, next_store - 1)
        elif element is not None:
            for other, loaded in loaded_at.get(element.array, {}).items():
                if loaded <= time and may_be_same(other, element):
                    time = loaded - 1
        while not taken.isdisjoint(held := range(time, time + min(issue, 4))):
            time -= 1
        taken.update(held)
        times.append(time)

        for position, register in enumerate(step.inputs):
            early = pipeline.shift_penalty if position in step.shifted else 0
            needed_at[register] = min(needed_at.get(register, 0), time - early)
        unit_taken_at[unit] = time
        next_fixed = next_fixed if step.floats else time
        if step.floats and step.inputs and not loads:
            # What comes before a chain of products must not lag far behind, or its operands would fill the registers.
            not_after = min(not_after, time + lag + issue)
        if element is not None and loads:
            later_loads = loaded_at.setdefault(element.array, {})
            later_loads[element] = min(later_loads.get(element, 0), time)
        elif element is not None:
            next_store = time
    return [step for _, step in sorted(zip(times, reversed(steps), strict=True), key=operator.itemgetter(0))]


def schedule(steps: Sequence[Step], kept: Collection[int], pipeline: Pipeline, registers: int) -> list[Step] | None:
    """None if there are too few registers even in the given order."""
    has_groups = any(timing.serialises == "issue" or timing.copy != "any" for timing in pipeline.classes.values())
    for reserve, share in _ATTEMPTS:
        fewer = _keep_elements(steps, kept, registers - reserve) if reserve < registers else steps
        ordered = in_groups(fewer, kept, pipeline, registers, share) if has_groups else _ordered(fewer, pipeline, share)
        if max(pressure(ordered, kept), default=0) <= registers:
            return _keep_elements(ordered, kept, registers)
    return list(steps) if max(pressure(steps, kept), default=0) <= registers else None
