"""A CSV file after a spreadsheet has had it: its separator, what stands above its header, and its numbers."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator

_SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE = 50
_MAX_HEADER = 1 << 20


def plain(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


class Lines:
    """Those that hold something, from the header on: the one near the top with the most of `names`."""

    def __init__(self, text: str, names: Collection[str]) -> None:
        def known(candidate: tuple[int, str]) -> int:
            cells = top[candidate[0]][:_MAX_HEADER].split(candidate[1])
            return len({plain(cell.strip().strip('"')) for cell in cells} & {*names})

        file = io.StringIO(text)
        top = list(itertools.islice(file, _MAX_LINES_ABOVE)) or [""]
        self._above, self.separator = max(itertools.product(range(len(top)), _SEPARATORS), key=known)
        lines = itertools.chain(top[self._above :], file)
        self._reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    @property
    def number(self) -> int:
        """Of the last that was read."""
        return self._above + max(1, self._reader.line_num)

    def __iter__(self) -> Iterator[list[str]]:
        return (cells for cells in self._reader if any(map(str.strip, cells)))


def number(cell: str, decimal_mark: str) -> str | None:
    """As Python spells it, if it is one. The other mark, a space or an apostrophe may part its thousands."""
    gaps = "[ '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
    gaps += ".]" if decimal_mark == "," else ",]"
    whole, mark, rest = cell.partition(decimal_mark)
    if re.fullmatch(rf"[1-9]\d{{0,2}}(?:{gaps}\d{{2,3}})*{gaps}\d{{3}}", whole):
        whole = re.sub(gaps, "", whole)
    spelt = whole + "." * bool(mark) + rest
    is_number = re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", spelt, re.ASCII) and "." not in whole
    return spelt if is_number else None
