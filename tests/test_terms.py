import contextlib

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxnet as jn
from jaxnet.terms.catalogue import BUILDERS
from jaxnet.terms.collinearity import require_independent
from jaxnet.terms.design import Covariates, build_term, formula_terms
from jaxnet.terms.parser import Call, parse
from tests.data import needs_data, real_network, reference
from tests.naive import people, town

NET = town(40, directed=True).with_dyad_covariates(cost=np.arange(1600).reshape(40, 40))
CASES = [
    case
    for case in reference("ergm.json", {"statistics": []})["statistics"]
    if all(term.name in BUILDERS for term in parse(case["formula"]))
]


@needs_data
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_statistics_equal_r(case):
    found = jn.statistics(case["formula"], real_network(case["network"], case["directed"]))
    assert list(found.index) == case["names"]
    np.testing.assert_allclose(found, case["values"], atol=1e-8)


@pytest.mark.parametrize(
    ("formula", "name", "definition"),
    [
        ("edges", "edges", lambda a, b: 1),
        ("nodematch('club')", "nodematch.club", lambda a, b: a.club == b.club),
        ("nodematch('club', diff=T)", "nodematch.club.3", lambda a, b: a.club == b.club == 3),
        ("nodematch('club', levels=-1)", "nodematch.club", lambda a, b: a.club == b.club != 0),
        (
            "nodematch(c('kind', 'club'))",
            "nodematch.kind.club",
            lambda a, b: (a.kind, a.club) == (b.kind, b.club),
        ),
        ("nodemix('kind')", "mix.kind.b.a", lambda a, b: a.kind + b.kind == "ba"),
        ("nodefactor('club')", "nodefactor.club.10", lambda a, b: [a.club, b.club].count(10)),
        ("nodeifactor('kind')", "nodeifactor.kind.b", lambda a, b: b.kind == "b"),
        ("nodeofactor('club', levels=I(5))", "nodeofactor.club.5", lambda a, b: a.club == 5),
        ("nodecov(~age)", "nodecov.age", lambda a, b: a.age + b.age),
        ("nodeicov('age')", "nodeicov.age", lambda a, b: b.age),
        ("nodeocov('age')", "nodeocov.age", lambda a, b: a.age),
        ("absdiff('age', 0.5)", "absdiff0.5.age", lambda a, b: abs(a.age - b.age) ** 0.5),
        ("diff('age', 3, dir='h-t')", "diff3.h-t.age", lambda a, b: (b.age - a.age) ** 3),
        ("diff('club', pow=0)", "diff0.t-h.club", lambda a, b: np.sign(a.club - b.club)),
        (
            "diff('age', sign.action='posonly')",
            "diff.posonly.t-h.age",
            lambda a, b: max(a.age - b.age, 0),
        ),
        ("edgecov('cost')", "edgecov.cost", lambda a, b: 40 * a.name + b.name),
        (
            jn.PairTerm("own", lambda a, b: jnp.log(a["age"]) * (b.kind == "a")),
            "own",
            lambda a, b: np.log(a.age) * (b.kind == "a"),
        ),
        (
            lambda a, b: jnp.linalg.norm(jnp.array([a.x - b.x, a.y - b.y])),
            "lambda",
            lambda a, b: np.hypot(a.x - b.x, a.y - b.y),
        ),
        (lambda a, b: a.kind != b.kind, "lambda", lambda a, b: a.kind != b.kind),
    ],
)
def test_terms_equal_their_definitions(formula, name, definition):
    expected = sum(definition(NET.nodes.iloc[i], NET.nodes.iloc[j]) for i, j in NET.edge_index)
    assert jn.statistics(formula, NET)[name] == pytest.approx(expected, rel=1e-9)


def test_levels_sort_as_in_r_unless_the_column_orders_them():
    net = jn.Network.from_edges([(0, 1), (1, 2)])
    for values, first in [
        (["b", "C", "a"], "b"),
        ([10.0, 9.0, 2.0], "9"),
        ([True, False, True], "TRUE"),
        (pd.Categorical(["a", "b", "c"], ["c", "a", "b"]), "a"),
    ]:
        found = jn.statistics("nodefactor('v')", net.with_attributes(v=values))
        assert found.index[0] == f"nodefactor.v.{first}"


def test_parser_reads_r():
    star, offset = parse('net ~ kstar(-(2:3), c("a", 1e2), x = NULL) + offset(edges)')
    assert (star.args, star.kwargs) == (((-2, -3), ("a", 100)), {"x": None})
    assert offset.args == (Call("edges", text="edges"),)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("nodemach('kind')", "Did you mean 'nodematch'"),
        ("nodematch('knd')", "no column 'knd'. Did you mean 'kind'"),
        ("nodematch(kind)", "in quotes"),
        ("nodematch('kind'", "expected ',' or '\\)'"),
        ("nodematch('kind', dif=TRUE)", "Did you mean 'diff'"),
        ("nodematch()", "attr"),
        ("nodefactor('kind', levels='z')", "no level 'z'"),
        ("nodefactor('kind', levels=7)", "1 to 2"),
        ("nodecov('kind')", "must hold finite numbers"),
        ("nodeicov('age')", "undirected"),
        ("nodemix('age')", "statistics"),
        ("edgecov('cost')", "with_dyad_covariates"),
        ("__import__('os').system('true')", "Cannot read the formula"),
        ("a(" * 500, "nesting"),
        ("a(1:999999999999)", "ranges"),
        ("edges + " * 9999, "characters"),
        (lambda a, b: a.age - b.age, "symmetric"),
        (lambda a, b: 1 if a.age > b.age else 0, "using jax.numpy"),
        (lambda a, b: a.kind == "c", "label 'c'"),
    ],
    ids=lambda value: str(value)[:30].split(" at 0x")[0],
)
def test_bad_terms_are_named(formula, message):
    with pytest.raises(jn.JaxnetError, match=message):
        jn.statistics(formula, people(60))


TOKENS = [
    *BUILDERS,
    *"()+,=:-~",
    "'age'",
    "'kind'",
    "c",
    "I",
    "levels",
    "pow",
    "1",
    "0.5",
    "T",
    "Inf",
]
ARGUMENTS = [
    "'age'",
    "'kind'",
    "c()",
    "c(1, 'a')",
    "-1",
    "0",
    "1e999",
    "1:2",
    "NULL",
    "TRUE",
    "x",
    "I(2)",
]


@settings(max_examples=500)
@given(
    st.one_of(
        st.text(),
        st.lists(st.sampled_from(TOKENS)).map(" ".join),
        st.builds(
            lambda name, args: f"{name}({', '.join(args)})",
            st.sampled_from(list(BUILDERS)),
            st.lists(st.sampled_from(ARGUMENTS), max_size=4),
        ),
    )
)
def test_any_formula_works_or_is_refused(formula):
    with contextlib.suppress(jn.JaxnetError):
        assert np.isfinite(jn.statistics(formula, NET)).all()


def check(formula, net):
    require_independent(Covariates([build_term(t, net) for t in formula_terms(formula)]), net)


@pytest.mark.parametrize("n", [50, 5_000])
def test_collinear_terms_get_their_relation(n):
    net = people(n)
    with pytest.raises(jn.ModelError, match=r"nodefactor.kind.b = 2 × edges − nodefactor.kind.a"):
        check("edges + nodefactor('kind', levels=TRUE)", net)
    with pytest.raises(jn.ModelError, match=r"nodecov.born = 4000 × edges − nodecov.age"):
        check(
            "edges + nodecov('age') + nodecov('born')",
            net.with_attributes(born=2000 - net.nodes.age),
        )
    with pytest.raises(jn.ModelError, match=r"absdiff.one is 0 for every dyad"):
        check("edges + absdiff('one')", net.with_attributes(one=0.1))


def test_one_rare_dyad_is_enough_to_tell_terms_apart():
    twins = np.arange(20_000)
    twins[777] = 12_345
    net = people(20_000).with_attributes(twins=twins, alone=np.arange(20_000))
    check("edges + nodematch('twins')", net)
    with pytest.raises(jn.ModelError, match="is 0 for every dyad"):
        check("edges + nodematch('alone')", net)
