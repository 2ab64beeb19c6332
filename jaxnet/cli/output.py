"""What the commands print and write."""

import json
import math
from pathlib import Path
from typing import Any

from jaxnet.errors import InputError
from jaxnet.io.files import replacing
lazy from jaxnet.results.fit import Fit

_FIGURES = (".png", ".pdf", ".svg")


def require_writable(inputs: list[Any], out: str | None, plot: str | None) -> None:
    """Refuse a bad destination before the work, not after it."""
    if plot and Path(plot).suffix.lower() not in _FIGURES:
        raise InputError(f"Cannot write {plot}: end a figure's name in {', '.join(_FIGURES)}.")
    taken = [Path(name).expanduser().resolve() for name in inputs if name]
    for name in filter(None, (out, plot)):
        path = Path(name).expanduser().resolve()
        if path in taken:
            raise InputError(f"{name} is named twice, and would be overwritten. Choose another.")
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {name}: give a file's name, in a folder that exists.")
        taken.append(path)


def save_figure(figure: Any, path: str | Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)


def as_json(fit: Fit) -> str:
    """JSON has no infinity: a coefficient with no estimate is null, and `status` says why."""

    def number(value: float) -> float | None:
        return value if math.isfinite(value) else None

    known = fit.status != "not identified"
    vectors = fit.coef.where(known), fit.se, fit.robust_se, fit.mc_error
    status = fit.status.mask(fit.status == "infinite", fit.coef.map("{:+}".format))
    result: dict[str, Any] = {
        key: {name: number(value) for name, value in values.items()}
        for key, values in zip(("coef", "se", "robust_se", "mc_error"), vectors, strict=True)
    }
    result["status"] = status.to_dict()
    result |= {key: number(getattr(fit, key)) for key in ("loglik", "loglik_error", "aic", "bic")}
    result |= {
        key: getattr(fit, key) for key in ("converged", "method", "seed", "n_dyads", "notes")
    }
    if "labels" in fit.state:
        result["labels"] = dict(zip(map(str, fit.labels.index), fit.labels.tolist(), strict=True))
    if "positions" in fit.state:
        places = fit.positions.to_numpy().tolist()
        result["positions"] = dict(zip(map(str, fit.positions.index), places, strict=True))
    return json.dumps(result, indent=2, default=str)
