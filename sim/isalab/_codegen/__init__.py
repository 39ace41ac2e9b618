"""Unrolls the loops of a template, and compiles straight runs of kernel operations to scheduled assembly."""
