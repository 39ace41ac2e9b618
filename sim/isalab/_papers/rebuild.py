"""From a paper's folder to its page."""

import contextlib
import importlib
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path

import jinja2

from isalab._base import cache
from isalab._base.errors import InputError, IsalabError, match_name
from isalab._base.files import Document
from isalab._base.ledger import Ledger
from isalab._base.library import PAPERS, located, paper_names
from isalab._papers.claims import Claim, Paper
from isalab._papers.lab import Lab
from isalab._papers.page import TEXT, Page

_SCRIPT = "paper.py"
_PARTS = {"claims.toml": "its title and claims", _SCRIPT: "the function `fill(page, lab)`", TEXT: "the page's text"}


def find(reference: str) -> Paper:
    """One of our names wins over a folder of that name."""
    is_name = "/" not in reference and (reference.lower() in paper_names() or not located(reference).exists())
    folder = PAPERS / match_name("paper", reference, paper_names()) if is_name else located(reference)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; a paper is a folder with {', '.join(_PARTS)}")
    for part, holds in _PARTS.items():
        if not (folder / part).is_file():
            raise InputError(f"{folder / part}: is missing; it holds {holds}")
    return Paper(Document.read(folder / "claims.toml"))


@contextlib.contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    """What goes wrong in the folder's own code is bad input, in the last of its lines that ran."""
    try:
        yield
    except IsalabError:
        raise
    except (SyntaxError, jinja2.TemplateSyntaxError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else error.message
        if not error.filename:
            raise InputError(f"{folder / _SCRIPT}: {cause}; save the file as UTF-8") from None
        raise InputError(f"{error.filename}:{error.lineno}: {cause}") from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).resolve().is_relative_to(folder.resolve())]
        where = f"{own[-1].filename}:{own[-1].lineno}" if own else folder / _SCRIPT
        raise InputError(f"{where}: {type(error).__name__}: {error}") from None


@contextlib.contextmanager
def _script(folder: Path) -> Iterator[types.ModuleType]:
    """The folder is its package, so it can import its neighbours. Nothing is left in the folder or in Python."""
    package = types.ModuleType(f"isalab_paper_{cache.digest(str(folder.resolve()))[:16]}")
    package.__path__ = [str(folder)]
    sys.modules[package.__name__], wrote, sys.dont_write_bytecode = package, sys.dont_write_bytecode, True
    try:
        importlib.invalidate_caches()
        yield importlib.import_module(f"{package.__name__}.{Path(_SCRIPT).stem}")
    finally:
        sys.dont_write_bytecode = wrote
        for name in [name for name in sys.modules if name.startswith(package.__name__)]:
            del sys.modules[name]


def rebuild(paper: Paper, out: Path, jobs: int, say: Callable[[str], None]) -> list[Claim]:
    """No file is written until all are made, so a failure leaves the earlier ones as they were."""
    ledger = Ledger(out, lambda warning: say(f"warning: {warning}"))
    ledger.check()
    lab, page = Lab(paper.folder, jobs, say), Page(paper)
    with _blaming(paper.folder), _script(paper.folder) as script:
        if not callable(getattr(script, "fill", None)):
            raise InputError(f"{paper.folder / _SCRIPT}: {_PARTS[_SCRIPT]} is missing")
        script.fill(page, lab)
        judged = paper.judge(page.measured)
        files = page._files(judged, list(lab._sweeps), is_ours=paper.folder.parent == PAPERS)
    ledger.update(files)
    return judged
