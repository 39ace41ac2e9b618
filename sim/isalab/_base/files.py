"""Reads the TOML files that users write, and says in which line a key stands."""

import contextlib
import functools
import itertools
import json
import numbers
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isalab._base import engine
from isalab._base.errors import InputError
from isalab._boundary import KeyPlace

MAX_FILE_BYTES = 1 << 20
MAX_NESTING = 16
MAX_NUMBER_BITS = 8192
# The TOML parser takes memory with the square of a key's parts, so such a key must not reach it.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{4 * MAX_NESTING}}}""")
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING}"
# What the parser stumbles over in a line, and what the writer meant.
_SLIPS = {
    "^```": "remove the fence that Markdown puts around code",
    "[\u2018\u2019\u201c\u201d]": "quotes must be straight, not curly",
    "[\u00a0\u200b\u202f\ufeff]": "the line has an invisible character, such as a no-break space",
    r"[=\[,]\s*+(True|False|TRUE|FALSE)\b": "true and false are written in small letters",
    r'"[^"]*\\[^"]*"': "a backslash needs 'single quotes', or write a path with /",
    r"[=\[,]\s*+(?!true\b|false\b|0[xob])\d*+ ?[A-Za-z][^=]*+$": 'text needs quotes, as in "32 KiB" or "in-order"',
}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested tables as dotted keys, so that a key means the same with and without quotes."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def as_toml(value: object) -> Any:
    """Python's tuples, ranges, paths and NumPy's numbers, as a file would give them."""
    if isinstance(value, Mapping):
        return {str(key): as_toml(inner) for key, inner in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [as_toml(inner) for inner in (sorted(value) if isinstance(value, set | frozenset) else value)]
    return value


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    return data


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    data = read_bytes(path, limit)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _not_toml(path: Path, text: str, cause: str) -> InputError:
    if not (number := re.search(r"at line (\d+)", cause)):
        return InputError(f"{path}: not valid TOML: {cause:.200}")
    line = text.split("\n")[int(number[1]) - 1][:1000].partition(" #")[0]
    hint = next((f"; {hint}" for slip, hint in _SLIPS.items() if re.search(slip, line)), "")
    return InputError(f"{path}:{number[1]}: not valid TOML: {cause:.200}{hint}")


def _check_extent(path: Path, data: Mapping[str, Any]) -> None:
    level = list(data.values())
    for _ in range(MAX_NESTING):
        if any(isinstance(value, int) and value.bit_length() > MAX_NUMBER_BITS for value in level):
            raise InputError(f"{path}: has a number of more than the limit of {MAX_NUMBER_BITS} bits")
        holders = (value for value in level if isinstance(value, dict | list))
        level = list(itertools.chain.from_iterable(h.values() if isinstance(h, dict) else h for h in holders))
    if level:
        raise InputError(f"{path}: {_TOO_DEEP}")


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    data: dict[str, Any]

    @staticmethod
    def read(path: Path) -> "Document":
        text = read_text(path)
        if deep := _DEEP_KEY.search(text):
            line = text.count("\n", 0, deep.start()) + 1
            raise InputError(f"{path}:{line}: {_TOO_DEEP}")
        try:
            return Document.of(path, tomllib.loads(text), text)
        except RecursionError:
            raise InputError(f"{path}: {_TOO_DEEP}") from None
        except ValueError as error:
            raise _not_toml(path, text, str(error)) from None

    @staticmethod
    def of(path: Path, data: Mapping[str, Any], text: str = "") -> "Document":
        """`"timing.unit"` with its quotes is `unit` in the table `timing`, as it is without them."""
        _check_extent(path, data)
        document = Document(path, text, {key: value for key, value in data.items() if "." not in key})
        for key in (key for key in data if "." in key):
            name, _, inner = key.partition(".")
            if not isinstance(table := document.data.setdefault(name, {}), dict) or inner in table:
                raise document.error(key if isinstance(table, dict) else name, "is given twice")
            table[inner] = data[key]
        return document

    @functools.cached_property
    def _places(self) -> dict[str, KeyPlace]:
        """In the file's order."""
        return {place.key: place for place in sorted(engine.key_places(self.text), key=lambda place: place.line)}

    def line_of(self, key: str) -> int | None:
        """The line of a dotted key, or else of the nearest table around it."""
        while key:
            inside = (place for name, place in self._places.items() if name.startswith(key + "."))
            if place := self._places.get(key) or next(inside, None):
                return place.line
            key = key.rpartition(".")[0]
        return None

    def where(self, key: str, inner_line: int | None = None) -> str:
        """File, line and key. `inner_line` counts from 1 within the key's string."""
        line, place = self.line_of(key := key[:200]), self._places.get(key)
        if inner_line and place and place.text_line:
            line = place.text_line + inner_line - 1
        return f"{self.path}{f':{line}' if line else ''}: {key}"

    def error(self, key: str, cause: str, inner_line: int | None = None) -> InputError:
        return InputError(f"{self.where(key, inner_line)}: {cause}")

    @contextlib.contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        """Bad input within this is that key's."""
        try:
            yield
        except InputError as error:
            raise self.error(key, str(error)) from None

    def flat(self, table: Mapping[str, Any], where: str = "") -> dict[str, Any]:
        """The values of the table at `where`, under dotted keys."""
        found: dict[str, Any] = {}
        for key, value in _flatten(table):
            if key in found:
                raise self.error(f"{where}.{key}".lstrip("."), "is given twice")
            found[key] = value
        return found
