"""Have XLA compile a scalar loop whole, not operation by operation.

On a CPU that is some ten times as fast. The request is not a documented interface; results do not
depend on it.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata

from jaxnet.models.ergm.neighbourhood import at

_LIBRARY_CALLS = {"sort", "top_k", "dot_general", "conv_general_dilated", "fft", "lu", "cholesky"}
_LIBRARY_CALLS |= {"eigh", "svd", "triangular_solve", "pure_callback", "debug_callback"}

_MARK = "jaxnet_one_kernel"
_MOST_OPERATIONS = 7
_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast"}
_COMPUTATION = re.compile(r"^(%\S+) \(.*\{\n((?:  .*\n)+)\}$", re.MULTILINE)
_NAME = re.compile(r"%[\w.-]+")
_INSTRUCTION = re.compile(r"  (?:ROOT )?(?P<name>\S+) = (?P<shape>.+?) (?P<op>[a-z-]+)\(.*")


def as_one_kernel(loop: Callable[..., Any], count: Any, *args: Any) -> Any:
    """`loop(count, *args)`, as a single kernel if it can be one."""

    def kernel(count: Array, *args: Any) -> Any:
        # XLA aborts if such a kernel turns out not to use an argument. So each one feeds `count`,
        # through the second bit of a square, which is always 0.
        firsts = [at(leaf, *[0] * leaf.ndim) != 0 for leaf in jax.tree.leaves(args) if leaf.size]
        used = sum(first.astype(jnp.int32) for first in firsts)
        return loop(count + (used * used & 2), *args)

    jitted = jax.jit(kernel)
    result = jitted(count, *args)
    if _calls_a_library(jitted.trace(count, *args).jaxpr):
        return result
    _register_pass()
    return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false", **{_MARK: "1"})


def _calls_a_library(jaxpr: Any) -> bool:
    """Whether a user's code needs one of XLA's runtime routines, which a kernel cannot link to."""
    return any(
        equation.primitive.name in _LIBRARY_CALLS
        or any(
            _calls_a_library(inner)
            for inner in jax.tree.leaves(list(equation.params.values()))
            if hasattr(inner, "eqns")
        )
        for equation in jaxpr.eqns
    )


@cache
def _register_pass() -> None:
    """From jax 0.12, XLA declines the request if a block has over eight operations."""
    if jax.__version_info__ >= (0, 12):
        from jax.extend import xla

        stage = xla.PipelineStage.POST_SCHEDULER
        xla.register_hlo_module_transformation(
            _in_short_blocks, name=_MARK, stage=stage, platforms="cpu"
        )


def _in_short_blocks(serialised: bytes) -> bytes | None:
    """A compiler pass that changes nothing but the blocks inside `as_one_kernel`'s calls."""
    if _MARK.encode() in serialised:
        # If a later jaxlib reads or writes other text, chains are only slower.
        with suppress(ImportError, AttributeError, TypeError, RuntimeError):
            from jaxlib import _hlo as hlo  # type: ignore[attr-defined]

            options = hlo.HloPrintOptions()
            options.print_large_constants = True
            text = hlo.HloModule.from_serialized_hlo_module_proto(serialised).to_string(options)
            return hlo.hlo_module_from_text(_shortened(text)).as_serialized_hlo_module_proto()
    return None


def _shortened(text: str) -> str:
    """`text` is a module in the order of its schedule."""
    bodies = dict(_COMPUTATION.findall(text))
    lines = [line for line in text.splitlines() if _MARK in line]
    inside: set[str] = set()
    for line in lines:
        if re.search(r" (call|while|conditional)\(", line):
            called = (bodies.keys() & _NAME.findall(line)) - inside
            inside |= called
            lines += [inner for name in called for inner in bodies[name].splitlines()]

    def rewritten(block: re.Match[str]) -> str:
        body = re.sub(r", control-predecessors=\{.*?\}", "", block[2])
        return _as_tail_calls(block[1], body.splitlines()) if block[1] in inside else block[0]

    return _COMPUTATION.sub(rewritten, text)


def _as_tail_calls(name: str, lines: list[str]) -> str:
    """A block that does its first few operations, and calls a new block for the rest."""
    parsed: list[Any] = [_INSTRUCTION.fullmatch(line) for line in lines]
    parsed.sort(key=lambda one: one["op"] != "parameter")
    working = [k for k, one in enumerate(parsed) if one["op"] not in _FREE]
    if len(working) <= _MOST_OPERATIONS + 1 or not parsed[-1][0].startswith("  ROOT"):
        return "\n".join([f"{name} {{", *lines, "}"])
    head, tail = parsed[: working[_MOST_OPERATIONS]], parsed[working[_MOST_OPERATIONS] :]
    read = {word for one in tail for word in _NAME.findall(one[0])}
    passed = [one for one in head if one["name"] in read]
    parameters = [
        f"  {one['name']} = {one['shape']} parameter({k})" for k, one in enumerate(passed)
    ]
    rest = _as_tail_calls(f"{name}_", parameters + [one[0] for one in tail])
    operands = ", ".join(one["name"] for one in passed)
    call = f"  ROOT {name}.rest = {tail[-1]['shape']} call({operands}), to_apply={name}_"
    return "\n".join([rest, f"{name} {{", *(one[0] for one in head), call, "}"])
