"""A fit's summary as HTML, Markdown and LaTeX."""

from html import escape
from typing import TYPE_CHECKING

from jaxnet.results import summary
from jaxnet.results.tables import Table, Text, in_latex, in_markdown, printable

if TYPE_CHECKING:
    from jaxnet.results.fit import Fit


def _table(fit: Fit) -> Table:
    (_, *columns), *rows = summary.coefficient_cells(fit)
    return Table([cells for _, *cells in rows], [name for name, *_ in rows], columns)


def _closing(fit: Fit) -> list[str]:
    return [summary.scores(fit), *summary.notes(fit)]


def as_html(fit: Fit) -> str:
    if fit.model and fit.model.estimate_lines(fit):
        body = f"<pre>{escape(summary.summarise(fit))}</pre>"
    else:
        above = "<br>".join(escape(line) for line in summary.heading(fit) if line)
        below = "<br>".join(escape(printable(line)) for line in _closing(fit))
        body = f"<p>{above}</p>{_table(fit).to_html(border=0)}<p>{below}</p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def as_markdown(fit: Fit) -> Text:
    table = _table(fit)
    sides = ["left", *["right"] * (table.shape[1] - 1), "left"]
    above = [in_markdown(line) for line in summary.heading(fit) if line]
    body = table.to_markdown(disable_numparse=True, colalign=sides)
    return Text("\n\n".join([*above, body, *map(in_markdown, _closing(fit))]))


def as_latex(fit: Fit) -> Text:
    table = _table(fit)
    above = [in_latex(line) for line in summary.heading(fit) if line]
    body = table.to_latex(column_format=f"l{'r' * (table.shape[1] - 1)}l").rstrip()
    return Text("\n\n".join([*above, body, *map(in_latex, _closing(fit))]))
