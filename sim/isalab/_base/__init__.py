"""Errors, files, the cache and the instruction sets: what every other part needs."""

YOUNG_OBJECTS = 500_000
"""How many objects our own processes make between two searches for garbage, which seldom find any."""
