"""A cycle-accurate simulator for exploring instruction-set extensions for public-key cryptography.

Only the names in `__all__`, and those of `isalab.papers`, are public.
"""

from isalab._api import Discovery, Proposal, Run, discover, redraw, run, sweep
from isalab._base.errors import InputError, IsalabError, RunError

__all__ = [
    "Discovery",
    "InputError",
    "IsalabError",
    "Proposal",
    "Run",
    "RunError",
    "__version__",
    "discover",
    "redraw",
    "run",
    "sweep",
]

__version__ = "0.1.0"
