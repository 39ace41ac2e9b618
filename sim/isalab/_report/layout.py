"""How a study's results are laid out: one axis is compared side by side, and the others vary around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from isalab._cores.core import Setting
from isalab._study.study import Axis, Study
from isalab._study.sweep import Row


def step_label(axis: Axis, step: int) -> str:
    return "/".join(dict.fromkeys(choice.label for choice in axis.steps[step].values()))


@dataclass(frozen=True)
class Layout:
    study: Study
    rows: Sequence[Row]

    @cached_property
    def compared(self) -> int | None:
        """The index of the `ext` axis, or else of the first that the baseline fixes."""
        with_ext = (index for index, axis in enumerate(self.study.axes) if "ext" in axis.keys)
        return next(with_ext, min(self.study.baseline, default=None))

    @property
    def others(self) -> list[int]:
        return [index for index in range(len(self.study.axes)) if index != self.compared]

    @property
    def series(self) -> list[str]:
        """The steps of the compared axis."""
        if self.compared is None:
            return [self.study.choices_of("ext")[0].label]
        axis = self.study.axes[self.compared]
        return [step_label(axis, step) for step in range(len(axis.steps))]

    @cached_property
    def _by_position(self) -> dict[tuple[str, tuple[int, ...]], Row]:
        return {(row.point.workload, row.point.position): row for row in self.rows}

    def at(self, workload: str, series: int, steps: dict[int, int] | None = None) -> Row:
        """An axis that `steps` leaves out is at its first value."""
        chosen = (steps or {}) | ({} if self.compared is None else {self.compared: series})
        return self._by_position[workload, tuple(chosen.get(index, 0) for index in range(len(self.study.axes)))]

    def name(self, index: int | None) -> str:
        """An axis's key, shortened where that leaves no doubt."""
        if index is None:
            return "ext"
        keys = [
            key.removeprefix("pipeline.").removeprefix("units.").removeprefix("workload.")
            for key in self.study.axes[index].keys
        ]
        ends = {key.rpartition(".")[2] for key in keys}
        if len(keys) > 1 and len(ends) == 1:
            return f"{'/'.join(key.rpartition('.')[0] for key in keys)} {ends.pop()}"
        return "/".join(keys).replace(".", " ")

    def setting(self, varying: Sequence[int] = ()) -> str:
        """The core, and where the axes that do not vary stand, as far as that is not as the core's file has it."""
        choices = self.rows[0].point.choices
        core = choices["core"].value
        moving = {
            key for index in (*varying, self.compared) if index is not None for key in self.study.axes[index].keys
        }

        def is_own(key: str, setting: Setting) -> bool:
            return bool(core.get(key, "default") == setting.value)

        changes = [f"{key}={setting.value}" for key, setting in self.study.settings.items()]
        for key, choice in choices.items():
            if key not in moving and key != "core" and (key != "ext" or choice.value):
                changes += (
                    [] if isinstance(choice.value, Setting) and is_own(key, choice.value) else [f"{key}={choice.label}"]
                )
        name = "each core" if "core" in moving else core.name
        return f"{name} with {', '.join(changes)}" if changes else name

    @property
    def baseline(self) -> str:
        steps = self.study.baseline.items()
        return ", ".join(f"{self.name(index)}={step_label(self.study.axes[index], step)}" for index, step in steps)

    @property
    def comparison(self) -> str | None:
        """Whether a speedup is of the best code against the best, or of the same algorithms."""
        measured = [row for row in self.rows if row.speedup and row.variant]
        tried = list(dict.fromkeys(name for row in measured for name in row.chosen_by_trial))
        if not measured or not self.study.axes:
            return None
        if all(
            row.variant == self._by_position[row.point.workload, self.study.baseline_of(row.point)].variant
            for row in measured
        ):
            return "Like for like: each row and its baseline use the same algorithms."
        if tried:
            return (
                f"Best against best: a trial chose {', '.join(tried)} for each program; results.csv names the choices."
            )
        return "Every algorithm is pinned by the study; results.csv names them."
