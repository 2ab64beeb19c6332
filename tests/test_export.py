"""Summaries and tables as HTML, Markdown and LaTeX."""

from dataclasses import replace
from html import escape

import pytest
from markdown_it import MarkdownIt

import jaxnet as jn
from tests.models import N, two_towns

LABEL = r"<b>$1|*x*_[a](b)&\input{f}%"


@pytest.fixture(scope="module")
def fit():
    net = two_towns().with_attributes(kind=[" plain", LABEL] * (N // 2))
    return jn.fit(jn.ERGM("edges + nodefactor('kind')"), net)


def test_a_label_stays_text(fit):
    shown = f"nodefactor.kind.{escape(LABEL)}</t"
    assert shown in fit._repr_html_()
    for text in (fit.to_markdown(), fit.table().round(2).to_markdown()):
        assert shown in MarkdownIt("commonmark").enable("table").render(text)
    typeset = (
        r"nodefactor.kind.\textless{}b\textgreater{}\$1\textbar{}{*}x{*}\_{[}a{]}(b)\&"
        r"\textbackslash{}input\{f\}\% & "
    )
    assert typeset in fit.to_latex()
    assert typeset in fit.table().round(2).to_latex()


def test_latex_takes_columns_by_their_own_names(fit):
    text = fit.table().to_latex(columns=["robust_se"], formatters={"robust_se": "{:.1f}!".format})
    assert text.count("! \\\\") == 2


def test_a_note_of_several_lines_keeps_them(fit):
    noted = replace(fit, notes=("a  <1>\nb  2",))
    assert "<pre>a  &lt;1&gt;\nb  2</pre>" in noted._repr_html_()
    assert noted.to_markdown().endswith("\n\n    a  <1>\n    b  2")
    assert noted.to_latex().endswith("\\\\\n\\texttt{~b~~2}")


def test_a_block_models_probabilities_are_not_tested_against_zero():
    text = jn.fit(jn.BlockModel(2), two_towns(), seed=0).to_latex()
    assert " & Estimate & SE &  \\\\" in text


def test_every_form_has_the_estimates_and_owns_up_to_a_failure(fit):
    for form in (jn.Fit._repr_html_, jn.Fit.to_markdown, jn.Fit.to_latex):
        assert f"{fit.coef['edges']:.4f}" in form(fit)
        assert "NOT CONVERGED" not in form(fit)
        assert "NOT CONVERGED" in form(replace(fit, converged=False))
