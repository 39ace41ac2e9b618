"""What is said of a program in which no instruction can be matched."""

from isalab._cores.core import Core
from isalab._run.simulate import Executable


def unmatched(executable: Executable, core: Core, why: str) -> tuple[dict[str, str], list[str]]:
    """The reason for each instruction that it lacks, and a warning if matching was asked for."""
    present = executable.customs()
    lacking = [own.name for own in executable.extensions.instructions if own.name not in present]
    is_asked = bool(lacking) and core["toolchain.use"] != "explicit"
    warning = f"{executable.label}: nothing can be matched, since {why}"
    return dict.fromkeys(lacking, "cannot be matched" if is_asked else "not bound"), [warning] * is_asked
