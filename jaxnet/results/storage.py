"""The saved format: a zip of JSON, NumPy arrays and Parquet. It never holds code."""

import io
import json
import zipfile
import zlib
from compression.zstd import ZstdError
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from scipy.sparse import csr_array

from jaxnet.errors import InputError
from jaxnet.io.files import FilePath, reason, replacing
from jaxnet.network.grouped import Data, GroupedNetwork
from jaxnet.network.ids import as_index
from jaxnet.network.network import Network
from jaxnet.results.model import Model

if TYPE_CHECKING:
    from jaxnet.results.fit import Fit

FORMAT = "jaxnet-fit"
VERSION = 1

_PLAIN = ("title", "method", "seed", "loglik", "loglik_error", "likelihood", "n_dyads", "converged")
_VECTORS = ("coef", "mc_error")
_MATRICES = ("cov", "robust_cov")


def save(fit: Fit, model: Model, path: FilePath) -> None:
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_ZSTANDARD, compresslevel=1) as archive,
    ):
        for name in _VECTORS + _MATRICES:
            _put(archive, name, getattr(fit, name))
        for k, values in enumerate(fit.state.values()):
            _put(archive, f"state/{k}", values)
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "kind": model.kind,
            "model": model.to_spec(),
            **{name: getattr(fit, name) for name in _PLAIN},
            "names": fit.coef.index.tolist(),
            "status": fit.status.tolist(),
            "notes": fit.notes,
            "state": list(fit.state),
            "networks": [
                _put_network(archive, f"networks/{k}", net) for k, net in enumerate(fit.networks)
            ],
        }
        archive.writestr("manifest.json", json.dumps(manifest, indent=1, default=_plain))


def read(path: FilePath) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """A saved fit's kind of model, that model's specification, and the Fit's other fields."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            for member in archive.infolist():  # A damaged name must not pass for an absent part.
                archive.open(member).close()
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != FORMAT:
                raise KeyError("format")
            if manifest["version"] > VERSION:
                raise InputError(
                    f"{path} has format version {manifest['version']}, and this jaxnet reads up to "
                    f"{VERSION}. Upgrade jaxnet."
                )
            return manifest["kind"], manifest["model"], _fields(archive, manifest)
    except (
        zipfile.BadZipFile,
        RuntimeError,
        zlib.error,
        ZstdError,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is not a saved jaxnet fit, or is damaged ({error}).") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}.") from None


def _fields(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> dict[str, Any]:
    names = manifest["names"]
    fields = {name: manifest[name] for name in _PLAIN}
    for name in _VECTORS:
        fields[name] = pd.Series(_get(archive, name), names, name=name)
    for name in _MATRICES:
        values = _get(archive, name, optional=name != "cov")
        if values is not None and values.ndim == 1:
            fields[name] = pd.Series(values, names)
        else:
            fields[name] = None if values is None else pd.DataFrame(values, names, names)
    return fields | {
        "status": pd.Series(manifest["status"], names, name="status"),
        "notes": tuple(manifest["notes"]),
        "state": {name: _get(archive, f"state/{k}") for k, name in enumerate(manifest["state"])},
        "networks": tuple(
            _get_network(archive, f"networks/{k}", about)
            for k, about in enumerate(manifest["networks"])
        ),
    }


def _put(archive: zipfile.ZipFile, name: str, values: Any) -> None:
    if values is not None:
        with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
            np.save(file, np.asarray(values), allow_pickle=False)


def _get(archive: zipfile.ZipFile, name: str, optional: bool = False) -> Any:
    if optional and f"{name}.npy" not in archive.namelist():
        return None
    return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is pd.NA or value is pd.NaT:
        return None
    raise TypeError(f"it holds a {type(value).__name__}")


def _tupled(value: Any) -> Any:
    return tuple(map(_tupled, value)) if isinstance(value, list) else value


def _put_network(archive: zipfile.ZipFile, folder: str, net: Data) -> dict[str, Any]:
    if isinstance(net, GroupedNetwork):
        return _put_network(archive, folder, net.table) | {"grouped": True}
    _put(archive, f"{folder}/edge_index", net.edge_index)
    _put(archive, f"{folder}/weights", net.weights)
    _put(archive, f"{folder}/missing", net.missing if len(net.missing) else None)
    _put(archive, f"{folder}/is_ego", net.is_ego)
    _put(archive, f"{folder}/is_second", net.is_second)
    for k, matrix in enumerate(net.dyad_covariates.values()):
        if not isinstance(matrix, np.ndarray):
            entries = matrix.tocoo()
            _put(archive, f"{folder}/dyads/{k}.coords", np.stack(entries.coords))
            matrix = entries.data
        _put(archive, f"{folder}/dyads/{k}", matrix)
    names = ["id", *net.nodes.columns]
    columns = [net.nodes.index.to_series(), *(values for _, values in net.nodes.items())]
    stored, as_json, categories = {}, [], {}
    for k, values in enumerate(columns):
        try:
            if isinstance(values.dtype, pd.CategoricalDtype):
                # Their order sets the reference level, and Parquet keeps it for text only.
                levels = json.dumps(values.cat.categories.tolist(), default=_plain)
                categories[str(k)] = [levels, values.cat.ordered]
                values = values.cat.codes
            elif pd.api.types.is_object_dtype(values):
                values = values.map(lambda value: json.dumps(value, default=_plain)).astype(str)
                as_json.append(str(k))
        except TypeError as error:
            raise InputError(
                f"Cannot save the node column {names[k]!r}: {error}. Convert it to text or numbers."
            ) from None
        stored[str(k)] = values.reset_index(drop=True)
    archive.writestr(f"{folder}/nodes.parquet", pd.DataFrame(stored).to_parquet())
    return {
        "directed": net.directed,
        "columns": names[1:],
        "json_columns": as_json,
        "categories": categories,
        "dyad_covariates": list(net.dyad_covariates),
    }


def _get_network(archive: zipfile.ZipFile, folder: str, about: dict[str, Any]) -> Data:
    table = pd.read_parquet(pa.BufferReader(archive.read(f"{folder}/nodes.parquet")))
    for k in about["json_columns"]:
        table[k] = pd.Series([_tupled(json.loads(text)) for text in table[k]], dtype=object)
    for k, (levels, ordered) in about["categories"].items():
        table[k] = pd.Categorical.from_codes(table[k], json.loads(levels), ordered)
    nodes = (
        table.drop(columns="0").set_axis(about["columns"], axis=1).set_axis(as_index(table["0"]))
    )
    matrices = {}
    for k, name in enumerate(about["dyad_covariates"]):
        matrices[name] = _get(archive, f"{folder}/dyads/{k}")
        if (coords := _get(archive, f"{folder}/dyads/{k}.coords", optional=True)) is not None:
            matrices[name] = csr_array((matrices[name], tuple(coords)), shape=(len(nodes),) * 2)
    weights = _get(archive, f"{folder}/weights", optional=True)
    edge_index = _get(archive, f"{folder}/edge_index")
    missing, *marks = (
        _get(archive, f"{folder}/{k}", optional=True) for k in ("missing", "is_ego", "is_second")
    )
    missing = edge_index[:0] if missing is None else missing
    net = Network(nodes, edge_index, about["directed"], weights, matrices, missing, *marks)
    return GroupedNetwork.of(net) if about.get("grouped") else net
