"""A cycle-accurate simulator for exploring instruction-set extensions for public-key cryptography.

Only the names in `__all__` are public. Modules that start with an underscore may change in any release.
"""

__all__ = ["__version__"]

__version__ = "0.1.0"
