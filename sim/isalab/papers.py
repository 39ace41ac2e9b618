"""The types that a paper's script works with. `isalab paper` calls its `fill(page, lab)`."""

from isalab._papers.findings import Activities, Instructions, Leaks
from isalab._papers.lab import Lab
from isalab._papers.page import Page
from isalab._papers.sheet import Sheet
from isalab._study.results import Row

__all__ = ["Activities", "Instructions", "Lab", "Leaks", "Page", "Row", "Sheet"]
