"""The back ends by name."""

from typing import TYPE_CHECKING

from isalab._base.errors import match_name

if TYPE_CHECKING:
    from isalab._peers.backend import Backend

NATIVE = "native"
NOT_CARRIED = "not carried over: "
SIMULATORS = ("gem5", "simplescalar")
NAMES = (NATIVE, *SIMULATORS, "rtl")


def named(name: str) -> "Backend | None":
    """None is isalab's own engine, which should start without the others' modules."""
    if (name := match_name("back end", name, NAMES)) == NATIVE:
        return None
    if name == "rtl":
        from isalab._peers.riscv.backend import Rtl

        return Rtl()
    from isalab._peers.gem5_backend import Gem5
    from isalab._peers.simplescalar_backend import SimpleScalar

    return Gem5() if name == "gem5" else SimpleScalar()
