"""The instruction sets. Each has a package with its facts, its toolchain and its compiler's faults."""

from isalab._sets import arm, avr, sparc

ARCHITECTURES = {each.name: each for package in (arm, avr, sparc) for each in package.ARCHITECTURES}
PEERS = next(each.peers for each in ARCHITECTURES.values() if each.peers)
"""gem5 and SimpleScalar are driven for one instruction set."""
