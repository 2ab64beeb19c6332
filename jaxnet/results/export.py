"""A fit's summary as HTML, Markdown and LaTeX."""

from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING

from jaxnet.results import summary
from jaxnet.results.tables import Table, Text, in_latex, in_markdown, printable

if TYPE_CHECKING:
    from jaxnet.results.fit import Fit


def _table(fit: Fit) -> Table:
    (_, *columns), *rows = summary.coefficient_cells(fit)
    table = Table([cells for _, *cells in rows], [name for name, *_ in rows], columns)
    if fit.model and fit.model.estimate_lines(fit):  # Its summary tests nothing against 0.
        table = table.drop(columns=["z", "p"])
        table[""] = fit.status.mask(fit.status == "estimated", "").to_numpy()
        table = table.loc[:, (table != "-").any()]
    return table


def _around(
    fit: Fit, body: str, prose: Callable[[str], str], block: Callable[[list[str]], str]
) -> list[str]:
    """The heading, `body` and the notes. A note of several lines is a table, and keeps them."""
    notes = [[*map(printable, note.split("\n"))] for note in summary.notes(fit)]
    return [
        *(prose(line) for line in summary.heading(fit) if line),
        body,
        prose(summary.scores(fit)),
        *(block(lines) if lines[1:] else prose(lines[0]) for lines in notes),
    ]


def as_html(fit: Fit) -> str:
    def block(lines: list[str]) -> str:
        return f"<pre>{escape('\n'.join(lines))}</pre>"

    if fit.model and fit.model.estimate_lines(fit):
        parts = [block([summary.summarise(fit)])]
    else:
        table = _table(fit).to_html(border=0)
        parts = _around(fit, table, lambda line: f"<div>{escape(line)}</div>", block)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def as_markdown(fit: Fit) -> Text:
    def block(lines: list[str]) -> str:
        return "\n".join(f"    {line}" for line in lines)

    table = _table(fit)
    sides = ["left", *["right"] * (table.shape[1] - 1), "left"]
    body = table.to_markdown(disable_numparse=True, colalign=sides)
    return Text("\n\n".join(_around(fit, body, in_markdown, block)))


def as_latex(fit: Fit) -> Text:
    def block(lines: list[str]) -> str:
        return "\\\\\n".join(rf"\texttt{{~{in_latex(own).replace(' ', '~')}}}" for own in lines)

    table = _table(fit)
    body = table.to_latex(column_format=f"l{'r' * (table.shape[1] - 1)}l").rstrip()
    return Text("\n\n".join(_around(fit, body, in_latex, block)))
