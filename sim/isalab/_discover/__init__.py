"""Proposes instructions for some programs, and measures them."""
