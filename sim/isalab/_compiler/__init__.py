"""Compiles kernels: selects instructions by meaning, has the engine allocate them, and prints assembly or C."""
