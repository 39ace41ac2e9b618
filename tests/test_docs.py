"""The docs' examples work. `make check-results` runs the tutorial, and sees that the figures are today's."""

import re

import pytest

from figures import RECORDED
from support import ROOT, build, call

DOCS = ROOT / "docs"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.long
def test_the_study_in_the_docs_runs_with_its_table_and_its_plot(cli, tmp_path):
    (tmp_path / "mine.toml").write_text("\n".join(text for kind, text in blocks(DOCS / "studies.md") if kind == "toml"))
    outcome = cli("sweep", "mine.toml", "--formats", "tex,svg")
    assert (outcome.status, "warning" in outcome.err) == (0, False)
    assert "GF(2^163)" in outcome.out
    assert all((tmp_path / "out" / "mine" / name).exists() for name in ("tables/by-width.tex", "latency.svg"))


@pytest.mark.long
def test_the_python_page_runs(capsys):
    page = DOCS / "python.md"
    exec(dict(blocks(page))["python"], {})
    assert float(capsys.readouterr().out.split()[0]) > 1


@pytest.mark.long
def test_the_curve_file_in_the_docs_is_secp160r1(tmp_path):
    (tmp_path / "mine.toml").write_text(dict(blocks(DOCS / "workloads.md"))["toml"])
    mine, standard = (call(build(f"point-double:curve={curve}")) for curve in (tmp_path / "mine.toml", "secp160r1"))
    assert mine.outputs == standard.outputs


@pytest.mark.long
def test_the_baseline_beats_micro_ecc():
    assert call(build("ecdh:curve=P-256")).measurement.cycles < RECORDED["micro-ecc"]["cycles"]


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *DOCS.glob("*.md"), *ROOT.glob("results/**/README.md")):
        for path, anchor in re.findall(r"\]\(([^)#:]+)#?([^)]*)\)", page.read_text()):
            target = page.parent / path
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
