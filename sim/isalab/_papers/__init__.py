"""Regenerates a paper from its folder. `isalab.papers` has what the folder's script may use."""
