"""Writes terms in the semantics language as a person would, and finds a name and a summary for them."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from isalab._discover.terms import LEAVES, Term, parts

# An expression that is longer gets a line of its own.
_LONG = 56
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "udiv": "//", "urem": "%"}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_WORDS = {
    **{"lshr": "shr", "ashr": "sar", "udiv": "div", "urem": "mod", "ctpop": "popcount", "ctlz": "clz", "cttz": "ctz"},
    **{"fshl": "funnel", "fshr": "funnel", "table": "lookup", "walk": "next", "part": "high"},
    **dict.fromkeys(("umin", "smin"), "min"),
    **dict.fromkeys(("umax", "smax"), "max"),
    **dict.fromkeys(("uadd.sat", "usub.sat"), "sat"),
    **dict.fromkeys(("uadd.carry", "usub.carry"), "carry"),
    **dict.fromkeys(("eq", "ne", *(sign + own for sign in "us" for own in ("lt", "le", "gt", "ge"))), "compare"),
}
_SILENT = (*LEAVES, "hole", "zext", "sext", "trunc", "freeze", "bitcast", "join")
_MAX_WORDS = 4
_VERBS = {
    **{"shl": "shift left", "shr": "shift right", "sar": "shift right with the sign", "rotr": "rotate"},
    **{"mul": "multiply", "sub": "subtract", "div": "divide", "mod": "take a remainder", "xor": "exclusive-or"},
    **{"funnel": "shift two words as one", "lookup": "look up", "next": "move the pointer on"},
    **{"high": "take a high word", "sat": "saturate", "carry": "take the carry", "bswap": "swap the bytes"},
}


class Text(NamedTuple):
    text: str
    sign: str = ""
    """Its outermost operator."""
    high: int | None = None
    """None if it can be negative."""

    def within(self, sign: str, is_first: bool = False) -> str:
        """Parentheses are left out only where nobody has to know Python's order of operators."""
        is_sum, is_chain = sign in ("+", "-"), self.sign == sign and sign in ("+", "*", "&", "|", "^")
        is_bare = not self.sign or is_chain or (is_sum and (self.sign == "*" or (is_first and self.sign in "+-")))
        return self.text if is_bare else f"({self.text})"


def number(value: int) -> Text:
    return Text(str(value) if abs(value) < 100 else f"{value:#x}", "", value if value >= 0 else None)


class Spelt(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    lines: list[str]


def _joined(sign: str, operands: Sequence[Text], high: int | None = None) -> Text:
    return Text(f" {sign} ".join(own.within(sign, at == 0) for at, own in enumerate(operands)), sign, high)


def _cut(own: Text, bits: int) -> Text:
    ones = (1 << bits) - 1
    return own if own.high is not None and own.high <= ones else _joined("&", [own, number(ones)], ones)


def _choice(condition: Text, taken: Text, other: Text) -> Text:
    high = None if taken.high is None or other.high is None else max(taken.high, other.high)
    first, test, last = (own.within("if") if own.sign == "if" else own.text for own in (taken, condition, other))
    return Text(f"{first} if {test} else {last}", "if", high)


class _Speller:
    """A value may have any bits above its own, until an operation needs them to be 0."""

    def __init__(self, results: Sequence[Term], holes: Sequence[int | Text], word: int) -> None:
        self.holes, self.word, self.lines = holes, word, list[str]()
        self.steps, self.texts = dict[str, Text](), dict[Term, Text]()
        self.readers = Counter(operand for term in parts(results) for operand in term.operands)
        self.readers.update(results)
        numbered = (f"t{at}" for at in itertools.count(1))
        self._names = {"word": iter("abcd"), "pointer": iter("pq"), "value": itertools.chain("tuvxyz", numbered)}
        self.inputs, self._tables = list[str](), dict[tuple[int, ...], str]()

    def named(self, own: Text) -> Text:
        if own.text.isidentifier():
            return own
        self.lines.append(f"{(name := next(self._names['value']))} = {own.text}")
        return Text(name, "", own.high)

    def of(self, term: Term) -> Text:
        if term.op == "hole":
            return own if isinstance(own := self.holes[term.number], Text) else number(own)
        if term not in self.texts:
            own = self._spelt(term)
            is_apart = self.readers[term] > 1 or (len(own.text) > _LONG and term.op != "store")
            self.texts[term] = self.named(own) if is_apart else own
        return self.texts[term]

    def clean(self, term: Term) -> Text:
        return _cut(self.of(term), term.bits)

    def signed(self, term: Term) -> Text:
        if (known := self._known(term)) is not None:
            return number(known - (known >> term.bits - 1 << term.bits))
        if term.bits == self.word:
            return Text(f"signed({self.of(term).text})")
        if term.bits > self.word:
            sign = Text(f"2**{term.bits - 1}")
            return _joined("-", [_joined("^", [self.clean(term), sign]), sign])
        room = number(self.word - term.bits)
        return _joined(">>", [Text(f"signed({_joined('<<', [self.of(term), room]).text})"), room])

    def _known(self, term: Term) -> int | None:
        return own if term.op == "hole" and isinstance(own := self.holes[term.number], int) else None

    def _amount(self, term: Term, bits: int) -> Text:
        return self.of(term) if term.op == "hole" else _cut(self.of(term), bits.bit_length() - 1)

    def _ring(self, term: Term) -> Text:
        op, (*others, last), ones = term.op, term.operands, (1 << term.bits) - 1
        known, operands = self._known(last), [self.of(own) for own in others]
        if known == 0 and op == "add":
            return operands[0]
        if known == ones and op == "xor":
            return Text(f"~{(_joined('^', operands) if operands[1:] else operands[0]).within('~')}")
        if known is not None and op in ("add", "mul") and -min(1 << 16, ones >> 3) <= (small := ~(ones ^ known)):
            first = _joined(_SIGNS[op], operands) if operands[1:] else operands[0]
            return _joined("-", [first, number(-small)]) if op == "add" else _joined("*", [number(small), first])
        if op == "sub" and self._known(others[0]) == 0:
            return Text(f"-{self.of(last).within('~')}")
        operands.append(self.of(last))
        taken = [own for own in operands if op == "add" and own.sign == "*" and own.text.startswith("-")]
        if taken and (added := [own for own in operands if own not in taken]):
            first = _joined("+", added) if added[1:] else added[0]
            return _joined("-", [first, *(Text(own.text[1:], "*") for own in taken)])
        highs = [own.high for own in operands if own.high is not None]
        high = min(highs, default=None) if op == "and" else None
        if len(highs) == len(operands) and op not in ("and", "sub"):
            high = {"add": sum(highs), "mul": highs[0] * highs[-1]}.get(op, (1 << max(highs).bit_length()) - 1)
        return _joined(_SIGNS[op], operands[::-1] if op == "mul" and known is not None else operands, high)

    def _access(self, term: Term) -> Text:
        arguments = [self.of(own).text for own in term.operands]
        call = f"{term.op}({', '.join(arguments + [f'bytes={term.bits // 8}'] * (term.bits < self.word))})"
        return Text(call, "", (1 << term.bits) - 1)

    def _table(self, term: Term) -> Text:
        size = 1 << (len(term.table) - 1).bit_length()
        if term.table not in self._tables:
            name = self._tables[term.table] = "T" + str(len(self._tables) + 1) * bool(self._tables)
            entries = [number(entry).text for entry in (*term.table, *[0] * (size - len(term.table)))]
            rows = [", ".join(entries[at : at + 8]) for at in range(0, size, 8)]
            self.lines.append(
                f"{name} = [" + ("".join(f"\n    {row}," for row in rows) + "\n" if rows[1:] else rows[0]) + "]"
            )
        index = _cut(self.clean(term.operands[0]), max(1, size.bit_length() - 1))
        return Text(f"{self._tables[term.table]}[{index.text}]", "", max(term.table))

    def _spelt(self, term: Term) -> Text:
        op, bits, ones = term.op, term.bits, (1 << term.bits) - 1
        if op in LEAVES:
            self.inputs.append(next(self._names[op]))
            return Text(self.inputs[-1], "", ones)
        first, last = term.operands[0], term.operands[-1]
        view = self.signed if op[0] == "s" else self.clean
        match op:
            case "add" | "sub" | "mul" | "and" | "or" | "xor":
                return self._ring(term)
            case "udiv" | "urem":
                return _joined(_SIGNS[op], [self.clean(first), self.of(last)], ones)
            case "shl":
                value, amount = self.of(first), self._amount(last, bits)
                return _joined("<<", [value, amount], None if value.high is None else value.high << (amount.high or 0))
            case "lshr" | "part":
                value = self.clean(first)
                amount = self._amount(last, first.bits)
                return _joined(">>", [value, amount], (value.high or 0) >> (self._known(last) or 0))
            case "ashr":
                return _joined(">>", [self.signed(first), self._amount(last, bits)])
            case "rotr":
                value, known = self.of(first), self._known(last)
                is_left = known is not None and known > bits * 3 // 4
                return Text(
                    f"rotl({value.text}, {bits - (known or 0)})"
                    if is_left
                    else f"rotr({value.text}, {self.of(last).text})",
                    "",
                    ones,
                )
            case "funnel" | "fshr" | "fshl":
                both = _joined("|", [_joined("<<", [self.of(first), number(bits)]), self.clean(term.operands[1])])
                moved = _joined("<<" if op == "fshl" else ">>", [both, self._amount(last, bits)])
                return _joined(">>", [moved, number(bits)]) if op == "fshl" else moved
            case "join":
                words = [(at, self.of(own)) for at, own in enumerate(term.operands) if self._known(own) != 0]
                moved_up = [_joined("<<", [own, number(at * self.word)]) if at else own for at, own in words]
                return _joined("+", moved_up[::-1], ones) if moved_up[1:] or words[0][0] else moved_up[0]
            case "zext":
                return self.clean(first)
            case "sext":
                return self.signed(first)
            case "select":
                return _choice(self.clean(first), self.of(term.operands[1]), self.of(last))
            case "umin" | "umax" | "smin" | "smax":
                x, y = (self.named(view(own)) if own.op != "hole" else view(own) for own in term.operands)
                return _choice(_joined("<" if op.endswith("min") else ">", [x, y]), x, y)
            case "abs":
                value = self.named(self.signed(first))
                return _choice(_joined("<", [value, number(0)]), Text(f"-{value.text}"), value)
            case "uadd.carry" | "uadd.sat":
                total = _joined("+", [self.clean(first), self.clean(last)], 2 * ones)
                total = self.named(total) if op == "uadd.sat" else total
                carry = _joined(">>", [total, number(first.bits)], 1)
                return _choice(carry, number(ones), total) if op == "uadd.sat" else carry
            case "usub.carry":
                return _joined("<", [self.clean(first), self.clean(last)], 1)
            case "usub.sat":
                value = self.named(_joined("-", [self.clean(first), self.clean(last)]))
                return _choice(_joined("<", [value, number(0)]), number(0), value)
            case "ctpop":
                return Text(f"popcount({self.clean(first).text})", "", bits)
            case "ctlz":
                count = Text(f"clz({self.clean(first).text})", "", self.word)
                return count if bits == self.word else _joined("-", [count, number(self.word - bits)])
            case "cttz":
                value = self.named(self.of(first))
                return Text(f"popcount(~{value.text} & ({value.text} - 1) & {ones:#x})", "", bits)
            case "bswap":
                value, name = self.named(self.of(first)), self.named(Text("0")).text
                self.lines.append(
                    f"for i in range(0, {bits}, 8):\n    {name} = ({name} << 8) | (({value.text} >> i) & 0xff)"
                )
                return Text(name, "", ones)
            case "table":
                return self._table(term)
            case "load" | "store":
                return self._access(term)
            case "walk":
                self.steps[self.of(first).text] = self.of(last) if self._known(last) is None else self.signed(last)
                return self.of(first)
            case "trunc" | "freeze" | "bitcast":
                return self.of(first)
        return _joined(_RELATIONS[op[-2:]], [view(first), view(last)], 1)


def spelt(results: Sequence[Term], holes: Sequence[int | Text], word: int) -> Spelt:
    speller, outputs = _Speller(results, holes, word), list[str]()
    names = iter(("r", "s"))
    for term in results:
        own = speller.clean(term) if term.bits == 1 else speller.of(term)
        outputs += [next(names)] if term.op != "store" else []
        if speller.readers[term] == 1 and speller.lines[-1:] and speller.lines[-1].startswith(f"{own.text} = "):
            own = Text(speller.lines.pop().partition(" = ")[2])
        speller.lines.append(own.text if term.op == "store" else f"{outputs[-1]} = {own.text}")
    steps = [f"{name} += {step.text}".replace("+= -", "-= ") for name, step in speller.steps.items()]
    return Spelt(speller.inputs, [*outputs, *speller.steps], [*speller.lines, *steps])


def _operations(results: Sequence[Term]) -> list[str]:
    """In the order in which they first happen. What makes an address is part of its access."""
    addresses = {own.operands[0] for own in parts(results) if own.op in ("load", "store")}
    scaled = {own.operands[-1] for own in addresses if own.operands[-1].op == "mul"}
    found = [own.op for own in parts(results) if own.op not in _SILENT and own not in addresses | scaled]
    found += [own.op for own in addresses if own.op == "walk"]
    words = list(dict.fromkeys(_WORDS.get(op, op) for op in found))
    is_indexed = any(own.operands[-1].op != "hole" for own in addresses)
    return ["indexed"] * is_indexed + words


def name(results: Sequence[Term]) -> str:
    words = _operations(results) or ["extend"]
    words = words if len(words) <= _MAX_WORDS else words[:1] + words[1 - _MAX_WORDS :]
    count = max(len(own.operands) for own in parts(results))
    return "_".join(words) + (str(count) if len(words) == 1 and count > 2 and words[0] in _SIGNS else "")


def summary(results: Sequence[Term], lines: Sequence[str]) -> str:
    if len(formula := "; ".join(lines)) <= _LONG + 20 and "\n" not in formula:
        return formula
    *others, last = (_VERBS.get(word, word) for word in _operations(results) if word != "indexed")
    return f"{', '.join(others)}, then {last}" if others else last
