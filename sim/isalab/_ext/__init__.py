"""Instruction definitions, and all that is made from their semantics."""
