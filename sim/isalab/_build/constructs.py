"""C that a compiler would take, at most with a warning, and turn into a wrong program. Each works or is refused."""

import re

from isalab._base.architectures import Architecture
from isalab._build.compilers import CompileError

# avr-libc's PROGMEM and PSTR. Clang would ignore it, put the data into RAM, and read the flash at that address.
_PROGMEM = '-D__progmem__=__section__(".progmem.data")'
_IGNORED_BY_CLANG = {
    "progmem": "spell it __progmem__, as avr-libc's PROGMEM does",
    "scalar_storage_order": "the members would have the core's own byte order",
    **dict.fromkeys(("address", "io", "io_low"), "the variable would lie in RAM, not at that address"),
}
_LITERAL = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'""")
_ATTRIBUTES = re.compile(r"__attribute(?:__)?\s*\(\s*\(((?:[^()]|\((?:[^()]|\([^;]*?\))*\))*+)\)|\[\[([^\]]*)\]\]")
_PRAGMA = re.compile(r"^\s*#\s*pragma\s+(scalar_storage_order)\s+big", re.MULTILINE)
# GCC replaces a loop by a call of one of these, even within that function itself.
_OWN_STRING_FUNCTION = re.compile(r"\b(?:memcpy|memmove|memset|strlen)\s*\([^(){};]*\)\s*\{")


def macros(architecture: Architecture) -> list[str]:
    return [_PROGMEM] * ((architecture.family, architecture.compiler) == ("avr", "clang"))


def _attributes(code: str) -> list[str]:
    lists = (re.sub(r"\([^()]*\)|\w+::", "", gnu or standard) for gnu, standard in _ATTRIBUTES.findall(code))
    return [name.strip("_") for text in lists for name in re.findall(r"(?:^|,)\s*(\w+)", text)]


def flags(architecture: Architecture, preprocessed: str, what: str) -> list[str]:
    """What a user's file needs in order to be compiled right. It raises if nothing would do."""
    code = _LITERAL.sub("", preprocessed)
    if architecture.compiler == "gcc":
        return ["-fno-builtin", "-fno-tree-loop-distribute-patterns"] * bool(_OWN_STRING_FUNCTION.search(code))
    for name in (name for name in (*_attributes(code), *_PRAGMA.findall(code)) if name in _IGNORED_BY_CLANG):
        raise CompileError(f"{what}: clang ignores `{name}`: {_IGNORED_BY_CLANG[name]}; toolchain.compiler=gcc has it")
    return []
