"""Reads a `results.csv`, as isalab wrote it or as a spreadsheet or pandas has saved it."""

import contextlib
import csv
import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from isalab._base.errors import InputError
from isalab._base.files import read_text
from isalab._study import spreadsheet
from isalab._study.results import (
    ABOUT,
    CAUSE,
    CAUSES,
    COLUMNS,
    DECIMALS,
    FORMULA,
    LAST_COLUMNS,
    REGION,
    SEED,
    TIME_SPEEDUP,
    WORKLOAD,
    Keys,
    Results,
    Row,
    assignments,
    type_of,
)

_MAX_BYTES = 1 << 30
_FIRST_KEYS = ("workload", "core", "ext")
_NEEDED = (*_FIRST_KEYS, "cycles", "instructions", "ipc", "speedup", "status", "reason")
_KNOWN = {*_FIRST_KEYS, *COLUMNS, *ABOUT, *LAST_COLUMNS}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False, "": None}


@contextlib.contextmanager
def _blaming(path: Path, line: Callable[[], int]) -> Iterator[None]:
    try:
        yield
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}:{line()}: {error}") from None


def read_results(path: Path, labels: Mapping[str, Collection[str]] | None = None) -> Results:
    """With its columns in their usual order, and its rows in the file's. `labels` are its study's, for each key."""
    lines, texts = spreadsheet.Lines(read_text(path, _MAX_BYTES), _KNOWN), dict[int, dict[str, str]]()
    with _blaming(path, lambda: lines.number):
        names = _header(next(iter(lines), []))
        for cells in lines:
            if len(cells) < len(names) or any(cells[len(names) :]):
                raise ValueError(f"has {len(cells)} cells, and the header has {len(names)}")
            names = names if texts else _with_keys_named(names, cells)
            texts[lines.number] = {name: cell.strip(" ") for name, cell in zip(names, cells, strict=False) if name}
    if not texts:
        raise InputError(f"{path}: has no rows")
    columns, mark = _in_usual_order([*texts.values()]), _decimal_mark(texts.values(), lines.separator)
    keys, rows, numbers = columns[: columns.index("cycles")], dict[Keys, Row](), list(texts)
    fixed = assignments(texts[numbers[0]].get("baseline", ""))
    known = {
        key: {*(labels or {}).get(key, ()), *[fixed.get(key, "")] * (key in fixed)} for key in keys[len(_FIRST_KEYS) :]
    }
    label = functools.cache(lambda key, cell: _label(key, cell, known[key], mark))
    with _blaming(path, lambda: numbers[len(rows)]):
        for text in map(texts.pop, numbers):
            row = {column: _parse(column, text[column], mark) for column in columns}
            row |= {key: label(key, row[key]) for key in known}
            if (point := tuple(row[key] for key in keys)) in rows:
                raise ValueError("has the same point as an earlier line")
            _check(row, next(iter(rows.values()), row))
            rows[point] = row
    results = Results(columns, list(rows.values()))
    if TIME_SPEEDUP not in columns:
        _add_time_speedups(results)
    return results


def _header(cells: list[str]) -> list[str]:
    names = [plain if (plain := spreadsheet.plain(name)) in _KNOWN else name.strip() for name in cells]
    while names and not names[-1]:
        names.pop()
    for name in (name for name in _NEEDED if name not in names):
        raise ValueError(f"has no column '{name}'; is it a results.csv?")
    for name in (name for name, count in Counter(names).items() if name and count > 1):
        raise ValueError(f"has the column '{name}' twice")
    return names


def _with_keys_named(names: list[str], first: Sequence[str]) -> list[str]:
    """Keys and causes as isalab spells them, whatever their letter case and punctuation have become."""

    def loose(name: str) -> str:
        return re.sub(r"[\W_]", "", name).lower()

    listed = first[names.index("axes")].replace(",", " ").split() if "axes" in names else []
    own = {loose(key): key for key in (*listed, SEED) if key not in names}

    def spelt(name: str) -> str:
        cause = re.fullmatch(r"cycles[._ ](\w[\w ]*)", name, re.IGNORECASE)
        return CAUSE + spreadsheet.plain(cause[1]) if cause else own.get(loose(name), name)

    return _header([*map(spelt, names)])


def _in_usual_order(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """A column that someone has added is a key only if it stands among them and tells rows apart."""
    names = list(rows[0])
    unknown = [name for name in names if name not in _KNOWN and not name.startswith((CAUSE, REGION))]
    listed = rows[0].get("axes", "").replace(",", " ").split()
    keys = [*_FIRST_KEYS, *(key for key in (*listed, SEED) if key in unknown)]
    added = [
        name for name in unknown if name not in keys and ("." in name or names.index(name) < names.index("cycles"))
    ]
    if "axes" not in names or len({tuple(row[key] for key in keys) for row in rows}) < len(rows):
        keys += added
    causes = [CAUSE + cause for cause in CAUSES] + [name for name in names if name.startswith(CAUSE)]
    regions = (name for name in names if name.startswith(REGION))
    usual = dict.fromkeys([*keys, *COLUMNS, *causes, *regions, *ABOUT, *LAST_COLUMNS, *names])
    return [name for name in usual if name in names]


def _decimal_mark(rows: Iterable[Mapping[str, str]], separator: str) -> str:
    """No IPC has thousands, so whatever mark is in one is the decimal one."""
    marks = (mark for row in rows for name in ("ipc", "ipc_ratio") for mark in ".," if mark in row.get(name, ""))
    return next(marks, "," if separator == ";" else ".")


def _parse(column: str, cell: str, mark: str) -> Any:
    if (kind := type_of(column)) is str:
        text = cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA) else cell
        if column == "status" and (text := text.lower()) not in ("ok", "skipped", "failed"):
            raise ValueError(f"status: must be ok, skipped or failed, not '{text:.60}'")
        return text
    if kind is bool:
        if cell.lower() not in _TRUTHS:
            raise ValueError(f"{column}: must be true, false or empty, not '{cell:.60}'")
        return _TRUTHS[cell.lower()]
    if not cell:
        return None
    # pandas writes a column of whole numbers with a point if it has empty cells.
    spelt = spreadsheet.number(cell, mark)
    if spelt is None or math.isinf(float(spelt)) or (kind is int and not re.fullmatch(r"\d+(\.0*)?", spelt)):
        wanted = "a whole number" if kind is int else f"a number with '{mark}' as its decimal mark, as the IPC has"
        raise ValueError(f"{column}: must be {wanted}, not '{cell:.60}'")
    return int(spelt.partition(".")[0]) if kind is int else float(spelt)


def _label(key: str, cell: str, known: Collection[str], mark: str) -> str:
    """As the study had it, before a spreadsheet took it for a number or a truth value."""
    if cell in known:
        return cell
    if cell in ("TRUE", "FALSE"):
        return cell.lower()
    if not (spelt := spreadsheet.number(cell, mark)):
        return cell
    same = (
        label for label in sorted(known) if spreadsheet.number(label, ".") == label and float(label) == float(spelt)
    )
    # A macro's value is any text, so `1.00` may be meant as it stands.
    return next(same, spelt if key.startswith(WORKLOAD) else re.sub(r"\.0+$" * (key != "clock_mhz"), "", spelt))


def _check(row: Row, first: Row) -> None:
    if row["status"] == "ok" and not (row["cycles"] and row["instructions"]):
        raise ValueError("has the status ok, but no cycles or no instructions")
    for column in (column for column in ABOUT[1:] if row.get(column) != first.get(column)):
        raise ValueError(f"{column}: differs from the first row's, so this is another study's row")
    # A spreadsheet that expects the other decimal mark reads 1.156841 as 1156841. Both of these show that.
    due = {"ipc": row["cycles"] and row["instructions"] and row["instructions"] / row["cycles"]}
    due["speedup"] = (
        row.get("instruction_ratio") and row.get("ipc_ratio") and row["instruction_ratio"] * row["ipc_ratio"]
    )
    for column, value in due.items():
        if value and row[column] and not 1 / 500 < row[column] / value < 500:
            raise ValueError(f"{column}: {row[column]:g} does not fit the rest of the row; was a decimal mark lost?")


def _add_time_speedups(results: Results) -> None:
    """To the rows of a file from release 0.1, which has the times, but only to six decimals."""
    keys, fixed = results.keys, results.baseline
    by_point = {tuple(row[key] for key in keys): row for row in results.rows}
    for row in results.rows:
        baseline = by_point.get(tuple(fixed.get(key, row[key]) for key in keys), {})
        ours, theirs = row.get("milliseconds"), baseline.get("milliseconds")
        row[TIME_SPEEDUP] = row["speedup"]
        if row["speedup"] and any(row[key] != fixed.get(key, row[key]) for key in {"core", "clock_mhz"} & {*keys}):
            if not (ours and theirs):
                row[TIME_SPEEDUP] = None
            elif abs(theirs - ours * baseline["cycles"] / row["cycles"]) > 10**-DECIMALS * (1 + row["speedup"]):
                row[TIME_SPEEDUP] = round(theirs / ours, DECIMALS)
