"""A command's table, printed or written as CSV."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

import jaxnet as jn
from jaxnet.cli.output import require_writable
from jaxnet.io.files import replacing
from jaxnet.io.values import escaped
from jaxnet.results.tables import printable


def records(table: pd.DataFrame) -> Any:
    return json.loads(table.rename(index=str).to_json(orient="index", double_precision=15))


def show(table: pd.DataFrame, args: Namespace, title: str) -> None:
    if args.json:
        print(json.dumps(records(table), indent=2))
    else:
        shown = table.rename(index=printable).to_string(float_format="{:.4g}".format, na_rep="")
        print(f"{title}\n{shown}")


def require_csv(inputs: list[str], out: str | None) -> None:
    require_writable(inputs, out, None)
    if out and Path(out).suffix.lower() != ".csv":
        raise jn.InputError(f"Cannot write {out}: end the table's name in .csv.")


def deliver(table: pd.DataFrame, args: Namespace) -> None:
    if args.out:
        write_csv(table, args.out)
        print(f"{args.out}: {len(table):,} rows")
    else:
        shown = table.map(lambda cell: f"{cell:.4g}" if isinstance(cell, float) else cell)
        print(shown.map(printable).rename(columns=printable).to_string(index=False))


def write_csv(table: pd.DataFrame, path: str) -> None:
    text = {
        name: escaped(values.astype(str))
        for name, values in table.items()
        if not pd.api.types.is_numeric_dtype(values)
    }
    with replacing(path) as draft:
        table.assign(**text).to_csv(draft, index=False)
