"""Keep BLAS on one thread while a fit makes thousands of small matrix products.

More threads gain nothing on these, and wait for each other whenever a core is busy.
"""

from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_blas_thread() -> Any:
    return _controller().limit(limits=1, user_api="blas")
