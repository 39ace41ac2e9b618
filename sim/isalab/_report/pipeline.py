"""The passage of a stretch of instructions through the pipeline, as a diagram and as a log for Konata."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from isalab._boundary import StageCycles
from isalab._report import text

_LABEL = 40
_MARK_EVERY = 10


def _cells(passage: StageCycles) -> str:
    """From its fetch on."""
    cells = "F".ljust(passage.issue - passage.fetch, ".") + "I".ljust(passage.ready - passage.issue, "=")
    return cells + "C".rjust(passage.commit + 1 - passage.ready, "-") * (passage.commit >= passage.ready)


def _label(passage: StageCycles, texts: Mapping[int, str]) -> str:
    return f"{passage.address & ~1:6x}  {texts.get(passage.address, '?')}" if passage.first else ""


def diagram(passages: Sequence[StageCycles], texts: Mapping[int, str]) -> str:
    """Where a line would run past the terminal's edge, a new panel starts at its fetch."""
    zero, room = passages[0].fetch, text.width() - _LABEL
    lines: list[str] = []
    start = zero
    for passage in passages:
        cells = _cells(passage)
        if not lines or (passage.fetch > start and passage.fetch - start + len(cells) > room):
            start = passage.fetch
            marks = (str(start - zero + at).ljust(_MARK_EVERY) for at in range(0, room - _MARK_EVERY + 1, _MARK_EVERY))
            lines += ["", f"{'cycle':>{_LABEL - 1}} {''.join(marks)}".rstrip()]
        lines.append(f"{_label(passage, texts):{_LABEL}.{_LABEL - 1}}{' ' * (passage.fetch - start)}{cells}")
    return "\n".join(lines[1:])


def konata(passages: Sequence[StageCycles], texts: Mapping[int, str]) -> str:
    """Version 4 of the Kanata format."""

    def commands(number: int, passage: StageCycles) -> Iterator[tuple[int, str]]:
        fetch, issue, ready, commit = passage.fetch, passage.issue, passage.ready, passage.commit
        yield fetch, f"I\t{number}\t{number}\t0"
        yield fetch, f"L\t{number}\t0\t{_label(passage, texts).strip() or '(continued)'}"
        stages = [(fetch, "F"), *[(fetch + 1, "Wait")] * (issue > fetch + 1), (issue, "X")]
        for cycle, stage in [*stages, *[(ready, "Cm")] * (commit >= ready)]:
            yield cycle, f"S\t{number}\t0\t{stage}"
        yield max(ready, commit + 1), f"R\t{number}\t{number}\t0"

    timed = sorted(itertools.chain(*itertools.starmap(commands, enumerate(passages))), key=lambda command: command[0])
    lines, now = ["Kanata\t0004", "C=\t0"], timed[0][0]
    for cycle, command in timed:
        lines += [f"C\t{cycle - now}"] * (cycle > now) + [command]
        now = cycle
    return "\n".join(lines) + "\n"
