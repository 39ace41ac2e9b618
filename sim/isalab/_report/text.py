"""Tables as plain text."""

import shutil
import textwrap
from collections.abc import Collection, Sequence

_GAP = "  "


def width() -> int:
    return max(60, min(shutil.get_terminal_size((80, 24)).columns, 120))


def paragraph(text: str, indent: str = "", first: str | None = None) -> str:
    start = indent if first is None else first
    return textwrap.fill(text, width(), initial_indent=start, subsequent_indent=indent, break_on_hyphens=False)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: Collection[int] = (0,), labels: int = 1) -> str:
    """Columns that do not fit the terminal go on in a table below, which repeats the first `labels` columns."""
    widths = [max(len(line[column]) for line in (header, *rows)) for column in range(len(header))]
    parts = [list(range(labels))]
    for column in range(labels, len(header)):
        if len(parts[-1]) > labels and sum(widths[c] + len(_GAP) for c in parts[-1]) + widths[column] > width():
            parts.append(list(range(labels)))
        parts[-1].append(column)

    def line(cells: Sequence[str], columns: list[int]) -> str:
        return _GAP.join(
            cells[c].ljust(widths[c]) if c in left else cells[c].rjust(widths[c]) for c in columns
        ).rstrip()

    rule = ["-" * size for size in widths]
    return "\n\n".join("\n".join(line(cells, part) for cells in (header, rule, *rows)) for part in parts)


def listing(entries: Sequence[tuple[str, str]]) -> str:
    """Names, each with its description wrapped beside it."""
    size = max((len(name) for name, _ in entries), default=0) + len(_GAP)
    return "\n".join(paragraph(text, " " * size, name.ljust(size)) or name for name, text in entries)
