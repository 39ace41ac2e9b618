"""From a paper's name to its folder."""

import importlib
from collections.abc import Callable
from pathlib import Path

from isalab._base.errors import match_name
from isalab._base.files import Document
from isalab._base.ledger import Ledger
from isalab._base.library import STUDIES, Shelf
from isalab._papers.claims import Claim, Paper
from isalab._papers.lab import Lab
from isalab._papers.page import Page

PAPERS = Shelf("paper", STUDIES.folder.parent / "papers")


def find(name: str) -> Paper:
    return Paper(Document.read(PAPERS.find(match_name(PAPERS.what, name, PAPERS.names()))))


def rebuild(paper: Paper, folder: Path, jobs: int, say: Callable[[str], None]) -> list[Claim]:
    """No file is written until all are made, so a failure leaves the earlier ones as they were."""
    ledger = Ledger(folder, lambda warning: say(f"warning: {warning}"))
    ledger.check()
    lab, page = Lab(jobs, say), Page(paper)
    importlib.import_module(f"{__package__}.{paper.name}").fill(page, lab)
    judged = paper.judge(page.measured)
    ledger.update(page.files(judged, lab.sheets))
    return judged
