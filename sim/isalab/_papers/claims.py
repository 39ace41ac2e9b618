"""A paper's `claims.toml`: what it claims, how near we must come, and the figures that it prints."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import Field

from isalab._base.files import Document
from isalab._base.schema import Schema
from isalab._study.results import csv_text

Value: TypeAlias = int | float | str
HOLDS, DIFFERS = "holds", "differs"
COLUMNS = ("claim", "published", "measured", "verdict", "tolerance", "source", "headline")


class _Entry(Schema):
    claim: str
    """With `{}` in it, it is one claim for each case that is measured."""
    source: str
    published: Value | dict[str, Value]
    within: float | None = Field(default=None, gt=0)
    """Per cent of the published figure."""
    at_least: float | None = None
    at_most: float | None = None
    headline: bool | list[str] = False

    def bounds(self, published: Value) -> tuple[float | None, float | None]:
        if self.within is None:
            return self.at_least, self.at_most
        margin = abs(float(published)) * self.within / 100
        return float(published) - margin, float(published) + margin

    def tolerance(self) -> str:
        limits = {"at least": self.at_least, "at most": self.at_most}
        stated = " and ".join(f"{name} {limit:g}" for name, limit in limits.items() if limit is not None)
        return f"within {self.within:g}% of it" if self.within else stated or "exact"

    def holds(self, published: Value, measured: Value) -> bool:
        low, high = self.bounds(published)
        if low is None and high is None:
            return measured == published
        return (low is None or low <= float(measured)) and (high is None or float(measured) <= high)


class _File(Schema):
    title: str
    claims: dict[str, _Entry]
    published: dict[str, Any] = Field(default={})


@dataclass(frozen=True)
class Claim:
    claim: str
    published: str
    measured: str
    verdict: str
    tolerance: str
    source: str
    headline: bool


def as_csv(claims: list[Claim]) -> str:
    """A minus sign starts a number here, not a formula, so it gets no mark."""
    lines = [[getattr(claim, column) for column in COLUMNS] for claim in claims]
    return csv_text([COLUMNS, *lines]).replace(",'-", ",-")


class Paper:
    def __init__(self, document: Document) -> None:
        self._document, file = document, _File.of(document)
        self.name, self.title = document.path.parent.resolve().name, file.title
        self.folder = document.path.parent
        self.published, self._entries = file.published, file.claims
        for key, entry in file.claims.items():
            figures = entry.published.values() if isinstance(entry.published, dict) else [entry.published]
            if entry.within and (entry.at_least is not None or entry.at_most is not None):
                raise document.error(f"claims.{key}.within", "cannot go with at_least or at_most")
            if entry.within and any(isinstance(figure, str) for figure in figures):
                raise document.error(f"claims.{key}.within", "needs a number as the published figure")

    def _judged(self, key: str, measured: Value | Mapping[str, Value]) -> Iterator[Claim]:
        entry = self._entries[key]
        cases = (
            {str(case): value for case, value in measured.items()} if isinstance(measured, Mapping) else {"": measured}
        )
        if not cases:
            raise self._document.error(f"claims.{key}", "is measured in no case")
        figures = entry.published if isinstance(entry.published, dict) else dict.fromkeys(cases, entry.published)
        if len(figures) > 1 and "{}" not in entry.claim:
            raise self._document.error(f"claims.{key}.claim", "has several cases, and needs {} for the name of each")
        for case, published in figures.items():
            if case not in cases:
                raise self._document.error(f"claims.{key}.published.{case}", "is not measured")
            value = cases[case]
            if not isinstance(value, str) and not (isinstance(value, int | float) and math.isfinite(value)):
                raise self._document.error(f"claims.{key}", f"is measured as {value!r:.60}, not a number or a text")
            # The verdict goes by the figure as it is printed. Adding 0 turns -0.0 into 0.0.
            value = round(value, 2) + 0 if isinstance(value, float) else value
            if isinstance(value, str) and (entry.within or entry.at_least is not None or entry.at_most is not None):
                raise self._document.error(f"claims.{key}", f"has a tolerance, and is measured as the text {value!r}")
            yield Claim(
                entry.claim.replace("{}", case),
                str(published),
                f"{value:.2f}" if isinstance(value, float) else str(value),
                HOLDS if entry.holds(published, value) else DIFFERS,
                entry.tolerance(),
                entry.source,
                case in entry.headline if isinstance(entry.headline, list) else entry.headline,
            )

    def judge(self, measured: Mapping[str, Value | Mapping[str, Value]]) -> list[Claim]:
        """In the file's order. Every claim must be measured, and no other."""
        for key in sorted(measured.keys() ^ self._entries.keys()):
            raise self._document.error(f"claims.{key}", "is missing" if key in measured else "is not measured")
        return [claim for key in self._entries for claim in self._judged(key, measured[key])]
