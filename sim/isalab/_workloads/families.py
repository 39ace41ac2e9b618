"""The families of workloads."""

from isalab._workloads.family import Family
from isalab._workloads.public_key import PublicKey

FAMILIES: list[Family] = [PublicKey()]
