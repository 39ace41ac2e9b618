"""Errors, files, the cache and the instruction sets: what every other part needs."""
