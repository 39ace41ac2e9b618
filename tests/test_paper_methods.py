"""The methods that the papers' pages borrow, against the papers' own examples and against brute force."""

import itertools
import runpy
import tomllib
import types

import pytest

from isalab._base.errors import InputError
from isalab._base.files import Document
from isalab._maths import polynomials
from isalab._papers.claims import Paper, as_csv
from isalab._papers.rebuild import find
from isalab._workloads.public_key import domains
from support import ROOT

FOLDER = find("speed2007").folder
scott = types.SimpleNamespace(**runpy.run_path(str(FOLDER / "scott.py")))
ranks = runpy.run_path(str(FOLDER / "ranking.py"))["ranks"]
SCOTT = find("speed2007").published["scott"]


def model(name):
    return scott.Model(*(SCOTT["models"][name][key] for key in ("word", "left", "right")))


@pytest.mark.parametrize(
    ("m", "middle", "xors", "shifts"),
    [(163, (7, 6, 3), 7, 6), (163, (99, 97, 3), 6, 4), (233, (159,), 4, 4), (233, (201, 105, 9), 5, 2)],
)
def test_costs_are_those_of_scotts_worked_examples(m, middle, xors, shifts):
    assert (model("ARM").cost(m, middle), model("Pentium").cost(m, middle)) == (xors, xors + shifts)


@pytest.mark.parametrize("name", ["ARM", "MSP430", "ATmega128"])
def test_the_polynomials_that_scott_prints_have_the_costs_that_he_prints(name):
    printed = tomllib.loads((ROOT / "workloads/fields/binary/scott.toml").read_text())[str(model(name).word)]
    costs = [model(name).cost(m, tuple(printed[str(m)])) for m in SCOTT["degrees"]]
    assert costs == SCOTT["models"][name]["optimal"]


@pytest.mark.parametrize("m", [37, 41, 43, 47])
@pytest.mark.parametrize("name", ["MSP430", "ATmega128"])
def test_the_search_finds_what_trying_every_polynomial_finds(name, m):
    odd = range(m - model(name).word, 0, -2)
    every = (middle for terms in (1, 3) for middle in itertools.combinations(odd, terms))
    irreducible = [middle for middle in every if polynomials.is_irreducible(polynomials.parse(scott.text(m, middle)))]
    found = scott.cheapest(m, model(name))
    assert found in irreducible
    assert model(name).cost(m, found) == min(model(name).cost(m, middle) for middle in irreducible)
    assert not any(scott.is_surely_reducible(m, middle) for middle in irreducible)


def test_a_rank_is_that_of_abusharekh_and_gajs_example():
    found = ranks({"CLN": {"MUL": [8940, 11763, 29133]}, "fastest": {"MUL": [3381, 5364, 17605]}})
    assert list(found) == ["fastest", "CLN"]
    assert found["CLN"]["MUL"] == pytest.approx(2.1208, abs=0.005)


def test_the_fastest_is_found_for_each_size_and_operation():
    found = ranks({"a": {"x": [1, 4], "y": [8, 8]}, "b": {"x": [4, 1], "y": [1, 1]}})
    assert found["a"] == pytest.approx({"x": 2, "y": 8, "overall": 4})


def test_the_standard_polynomials_of_the_search_are_those_that_are_measured():
    study = tomllib.loads((FOLDER / "studies" / "speed2007-polynomials.toml").read_text())
    measured = [polynomials.exponents(domains.field(name).modulus) for name in study["axes"]["workload.field"]]
    assert measured == [[m, *SCOTT["standard_terms"][str(m)], 0] for m in SCOTT["degrees"]]


def judged(tmp_path, entry, measured):
    path = tmp_path / "mine.toml"
    path.write_text(f'title = "t"\n[claims.c]\nclaim = "It is {{}}"\nsource = "s"\n{entry}\n')
    return Paper(Document.read(path)).judge(measured)


@pytest.mark.parametrize(
    ("entry", "holding", "differing"),
    [
        ("published = 400", [400], [399, 401, "400 and 441"]),
        ("published = 'CIOS'", ["CIOS"], ["FIPS", "CIOS at 512"]),
        ("published = 40\nwithin = 25", [30, 50, 50.004], [29.99, 50.01, -40]),
        ("published = 'pays'\nat_least = 5", [5, 900.0], [4.99, -6.0]),
        ("published = 'none'\nat_most = 2", [2, -3.0], [2.01]),
        ("published = '1 to 2'\nat_least = 1\nat_most = 2", [1, 2], [0.99, 2.01]),
    ],
)
def test_a_verdict_goes_by_the_tolerance(tmp_path, entry, holding, differing):
    verdicts = [judged(tmp_path, entry, {"c": value})[0].verdict for value in (*holding, *differing)]
    assert verdicts == ["holds"] * len(holding) + ["differs"] * len(differing)


def test_a_claims_text_stays_text_and_several_cases_need_a_place_in_it():
    claim = {"claim": "GF(2^{163})", "source": "s", "published": 1}
    paper = Paper(Document.of(ROOT / "claims.toml", {"title": "t", "claims": {"c": claim}}))
    assert paper.judge({"c": 1})[0].claim == "GF(2^{163})"
    with pytest.raises(InputError, match="has several cases"):
        paper.judge({"c": {"a": 1, "b": 1}})


def test_each_case_is_a_claim_and_a_negative_figure_stays_a_number(tmp_path):
    claims = judged(tmp_path, "published = { a = 1, b = 2 }", {"c": {"b": -2.5, "a": 1}})
    assert as_csv(claims).splitlines() == [
        "claim,published,measured,verdict,tolerance,source,headline",
        "It is a,1,1,holds,exact,s,false",
        "It is b,2,-2.50,differs,exact,s,false",
    ]


@pytest.mark.parametrize(
    ("entry", "measured", "message"),
    [
        ("published = 1", {}, "mine.toml:2: claims.c: is not measured"),
        ("published = 1", {"c": {}}, "claims.c: is measured in no case"),
        ("published = 1", {"c": None}, "claims.c: is measured as None"),
        ("published = 1\nwithin = 5", {"c": float("nan")}, "claims.c: is measured as nan"),
        ("published = 1", {"c": 1, "d": 1}, "claims.d: is missing"),
        ("published = { a = 1 }", {"c": {"b": 1}}, "mine.toml:5: claims.c.published.a: is not measured"),
        ("published = 'x'\nwithin = 5", {"c": 1}, "mine.toml:6: claims.c.within: needs a number"),
        ("published = 1\nwithin = 5\nat_most = 1", {"c": 1}, "claims.c.within: cannot go with"),
        ("published = 1\nwithn = 5", {"c": 1}, "did you mean 'within'"),
    ],
)
def test_a_claim_cannot_be_lost_or_left_unclear(tmp_path, entry, measured, message):
    with pytest.raises(InputError, match=message):
        judged(tmp_path, entry, measured)
