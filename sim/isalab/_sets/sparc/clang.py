"""Works around a fault of clang 20 on SPARC, which ignores that inline assembly clobbers the condition codes.

It first puts each comparison right before its use. A file with such assembly does without the passes that part them.
"""

from isalab._base.architectures import Workarounds

_WITHOUT_PASSES = ("-disable-machine-cse", "-enable-misched=false", "-disable-branch-fold")


class Clang(Workarounds):
    def flags(self, preprocessed: str) -> tuple[str, ...]:
        return tuple(part for flag in _WITHOUT_PASSES for part in ("-mllvm", flag)) if '"cc"' in preprocessed else ()
