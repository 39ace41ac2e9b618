"""Works around a fault of clang 20 on SPARC, which ignores that inline assembly clobbers the condition codes.

It first puts each comparison right before its use. A file with such assembly does without the passes that part them.
"""

from isalab._base.architectures import Architecture

_AVOIDING_FLAGS = (
    "-mllvm",
    "-disable-machine-cse",
    "-mllvm",
    "-enable-misched=false",
    "-mllvm",
    "-disable-branch-fold",
)


def applies(architecture: Architecture) -> bool:
    return (architecture.family, architecture.compiler) == ("sparc", "clang")


def avoiding_flags(preprocessed: str) -> tuple[str, ...]:
    return _AVOIDING_FLAGS if '"cc"' in preprocessed else ()
