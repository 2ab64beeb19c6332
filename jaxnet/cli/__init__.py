"""The command line."""

import gc
import os
import sys
from collections.abc import Sequence

from jaxnet.cli.arguments import parser
from jaxnet.errors import ConvergenceError, JaxnetError
lazy from jaxnet.cli import commands


def program() -> int:
    """`main`, in a process that is its own."""
    # Imports make a million objects that stay, and searching them for cycles is a waste.
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    """Exits with 0 on success, 1 if a fit did not converge, and 2 on bad input."""
    args = parser().parse_args(argv)
    try:
        commands.run(args)
        sys.stdout.flush()
    except JaxnetError as error:
        print(f"jaxnet: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, ConvergenceError) else 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
