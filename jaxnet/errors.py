"""Every failure that a user can cause."""

from collections.abc import Iterable, Sized
from difflib import get_close_matches
from itertools import islice
from typing import Any


class JaxnetError(Exception):
    """The base of every error that jaxnet raises on purpose."""


class InputError(JaxnetError):
    """The data cannot be used as given."""


class ModelError(JaxnetError):
    """The model is malformed, or does not suit the network."""


class ConvergenceError(JaxnetError):
    """Estimation ended without an answer. `fit` holds where it stopped, if it got anywhere."""

    def __init__(self, message: str, fit: Any = None) -> None:
        super().__init__(message)
        self.fit = fit


class DegeneracyError(ConvergenceError):
    """The model's simulations run away from the observed network, whatever its coefficients."""


def some(values: Iterable[Any], most: int = 5) -> str:
    """The first few values, for a message."""
    shown = [repr(v.item() if hasattr(v, "item") else v) for v in islice(values, most)]
    hidden = len(values) - len(shown) if isinstance(values, Sized) else 0
    return ", ".join(shown) + (f" and {hidden:,} more" if hidden else "")


def alternatives(name: Any, known: Iterable[Any]) -> str:
    """What the user may have meant by `name`, as a sentence."""
    choices = {str(choice).lower(): choice for choice in known}
    close = get_close_matches(str(name).lower(), choices, n=1, cutoff=0.7)
    if close:
        return f"Did you mean {choices[close[0]]!r}?"
    return f"Choose from {some(choices.values(), 12)}." if choices else "There are none."
