"""Tables and text that show a user's labels as they are, at a prompt, in a notebook or in print."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

# An underscore inside a word and a full stop mean nothing to Markdown, and names are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|$&~#!]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=/)|@")
_LATEX = str.maketrans(
    {symbol: "\\" + symbol for symbol in "&%$#_{}"}
    | {symbol: f"{{{symbol}}}" for symbol in "[]*"}  # After a row's end, these are arguments.
    | {
        symbol: rf"\text{name}{{}}"
        for symbol, name in zip(
            "\\~^<>|",
            ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar"),
            strict=True,
        )
    }
    | {"α": r"$\alpha$", "γ": r"$\gamma$", "−": "$-$", "×": r"$\times$"}
)


def printable(label: object) -> str:
    """A user's label without the control characters that a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(label))


def in_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def in_latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def _cell(value: Any, escape: Callable[[str], str]) -> Any:
    is_number = pd.api.types.is_number(value) or value is None
    return value if is_number else escape(str(value))


class Text(str):
    """Text that shows as itself at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str.__str__(self)


class Table(pd.DataFrame):
    """A DataFrame in which a label such as '$10-$20' never becomes maths or markup."""

    @property
    def _constructor(self) -> type[Table]:
        return Table

    def _repr_html_(self) -> str | None:
        with pd.option_context("display.html.use_mathjax", False):
            return super()._repr_html_()

    def to_markdown(self, *args: Any, **options: Any) -> Any:
        return self._escaped(in_markdown).to_markdown(*args, **options)

    def to_latex(self, *args: Any, escape: bool = True, **options: Any) -> Any:
        if not escape:
            return pd.DataFrame(self).to_latex(*args, escape=False, **options)
        if (columns := options.pop("columns", None)) is not None:
            return self[list(columns)].to_latex(*args, **options)
        if isinstance(formatters := options.get("formatters"), dict):
            options["formatters"] = {_cell(k, in_latex): own for k, own in formatters.items()}
        return self._escaped(in_latex).to_latex(*args, escape=False, **options)

    def _escaped(self, escape: Callable[[str], str]) -> pd.DataFrame:
        cell = partial(_cell, escape=escape)
        frame = pd.DataFrame(self).map(cell).rename(index=cell, columns=cell)
        names = ([*map(cell, axis.names)] for axis in frame.axes)
        return frame.rename_axis(index=next(names), columns=next(names))
