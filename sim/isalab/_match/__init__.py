"""Finds the enabled instructions in a user's C, by way of the pinned clang's IR."""
