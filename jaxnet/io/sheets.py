"""The tables in a file: one in delimited text, and one for each sheet of a workbook."""

import warnings
import zipfile
from functools import partial

import pandas as pd
import pyarrow as pa

from jaxnet.errors import InputError, alternatives, some
from jaxnet.io.delimited import HeaderTest, Text
from jaxnet.io.files import FilePath, content, endings, parsing
from jaxnet.limits import MOST_DOCUMENT_BYTES, require_bytes

WORKBOOKS = (".xlsx", ".xlsm")
NODE_SHEETS = ("nodes", "vertices", "attributes")


def sheets(path: FilePath) -> dict[str, Text]:
    """By the sheet's name, which is empty for a text file. Empty sheets are left out."""
    if endings(path)[0] not in WORKBOOKS:
        return {"": Text.of_file(path)}
    with parsing(path, "an Excel workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles.
        file = content(path, MOST_DOCUMENT_BYTES)
        unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        require_bytes(str(path), unpacked, MOST_DOCUMENT_BYTES)
        frames = pd.read_excel(
            file,
            sheet_name=None,
            header=None,
            dtype=object,
            keep_default_na=False,
            engine="openpyxl",
        )
    found = {
        name: _as_text(frame.fillna(""), f"{path} (sheet {name!r})")
        for name, frame in frames.items()
        if frame.size
    }
    if not found:
        raise InputError(f"{path} is empty: it has no header and no rows.")
    return found


def _as_text(frame: pd.DataFrame, name: str) -> Text:
    """A sheet then follows every rule of a text file."""
    frame = frame.loc[:, (frame != "").any().cummax()]
    data = frame.to_csv(header=False, index=False, lineterminator="\n").encode()
    return Text.of(name, partial(pa.BufferReader, data), separators=",")


def chosen(found: dict[str, Text], sheet: str | None, test: HeaderTest, path: FilePath) -> Text:
    """The sheet that is named, or the only one with a header that passes `test`."""
    if sheet is not None:
        if sheet not in found:
            names = [name for name in found if name]
            raise InputError(f"{path} has no sheet {sheet!r}. {alternatives(sheet, names)}")
        return found[sheet]
    names = list(found)
    if len(names) > 1:
        names = [name for name in names if found[name].header(test)] or names
    if len(names) > 1:
        raise InputError(
            f"{path} has the sheets {some(names, 12)}. Say which holds the ties with sheet= "
            "(--sheet), and call that of the nodes 'nodes'."
        )
    return found[names[0]]


def node_sheet(found: dict[str, Text]) -> Text | None:
    return next((text for name, text in found.items() if name.lower() in NODE_SHEETS), None)
