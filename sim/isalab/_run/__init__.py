"""Builds a target, runs it in the engine and checks its answer."""
