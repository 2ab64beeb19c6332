"""statnet's formula syntax, parsed as data. Nothing in a formula is ever run."""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from jaxnet.errors import ModelError, alternatives
from jaxnet.limits import MOST_FORMULA_CHARACTERS, MOST_NESTING, MOST_RANGE_VALUES

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)L?
      | (?P<name>(?:[^\W\d]|\.)[\w.]*)
      | (?P<text>'[^']*'|"[^"]*"|\u2018[^\u2018\u2019]*\u2019|\u201c[^\u201c\u201d]*\u201d)
      | (?P<symbol>\S)
    )""",
    re.VERBOSE,
)
_CONSTANTS = {
    **dict.fromkeys(["TRUE", "T", "True"], True),
    **dict.fromkeys(["FALSE", "F", "False"], False),
    **dict.fromkeys(["NULL", "None"]),
    "Inf": math.inf,
}


class AsIs(tuple):
    """R's `I(...)`: numbers that are levels themselves, not positions among the levels."""


@dataclass(frozen=True)
class Call:
    """A term as written. Vectors are tuples; a term inside a term is another Call."""

    name: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    text: str = ""

    def apply[T](self, builder: Callable[..., T], *context: Any) -> T:
        """Call `builder(*context, ...)` with this term's arguments, matched as R would."""
        signature = inspect.signature(builder)
        names = list(signature.parameters)[len(context) :]
        kwargs = {name.replace(".", "_"): value for name, value in self.kwargs.items()}
        for name in kwargs.keys() - names:
            raise ModelError(f"{self.text}: no argument {name!r}. {alternatives(name, names)}")
        unnamed = [name for name in names if name not in kwargs]
        if len(self.args) > len(unnamed):
            raise ModelError(f"{self.text}: too many arguments for {self.name}.")
        kwargs |= zip(unnamed, self.args, strict=False)
        try:
            signature.bind(*context, **kwargs)
        except TypeError as error:
            raise ModelError(f"{self.text}: {error}.") from None
        return builder(*context, **kwargs)


def parse(formula: str) -> list[Call]:
    """The terms of `a + b(...)`. A left-hand side, as in `net ~ a`, is ignored."""
    if len(formula) > MOST_FORMULA_CHARACTERS:
        raise ModelError(
            f"The formula has {len(formula):,} characters, and the limit is "
            f"{MOST_FORMULA_CHARACTERS:,}. Give a term a range or a vector, as in degree(1:50)."
        )
    return _Parser(formula).terms()


class _Parser:
    def __init__(self, formula: str) -> None:
        self.formula = formula
        self.tokens = [
            (kind, match[kind], match.start(kind))
            for match in _TOKEN.finditer(formula.rstrip())
            if (kind := match.lastgroup)
        ]
        self.tokens += [("end", "", len(formula))] * 2
        self.at = 0
        self.values = 0

    def terms(self) -> list[Call]:
        if self.peek() == "name" and self.peek(1) == "~":
            self.at += 1
        self.accept("~")
        if self.peek() == "end":
            return []
        calls = [self.call(0)]
        while self.accept("+"):
            calls.append(self.call(0))
        self.expect("end", "'+' between terms")
        return calls

    def call(self, depth: int) -> Call:
        start = self.tokens[self.at][2]
        name = self.expect("name", "a term, such as nodematch('group')")
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        if self.accept("("):
            while not self.accept(")"):
                if args or kwargs:
                    self.expect(",", "',' or ')'")
                if self.peek() == "name" and self.peek(1) == "=":
                    if (key := self.tokens[self.at][1]) in kwargs:
                        self.fail("each argument once")
                    self.at += 2
                    kwargs[key] = self.value(depth + 1)
                else:
                    args.append(self.value(depth + 1))
        return Call(
            name, tuple(args), kwargs, self.formula[start : self.tokens[self.at][2]].strip()
        )

    def value(self, depth: int) -> Any:
        first = self.atom(depth)
        if not self.accept(":"):
            return first
        last = self.atom(depth)
        if type(first) is not int or type(last) is not int:
            self.fail("whole numbers on both sides of ':'")
        self.values += abs(last - first) + 1
        if self.values > MOST_RANGE_VALUES:
            self.fail(f"ranges of at most {MOST_RANGE_VALUES:,} values in all")
        step = 1 if last >= first else -1
        return tuple(range(first, last + step, step))

    def atom(self, depth: int) -> Any:
        if depth > MOST_NESTING:
            self.fail(f"at most {MOST_NESTING} levels of nesting")
        kind, text, _ = self.tokens[self.at]
        if self.accept("number"):
            number = float(text)
            return int(number) if number.is_integer() else number
        if self.accept("text"):
            return text[1:-1]
        if self.accept("~"):
            return self.expect("name", "a column's name after '~'")
        if self.accept("("):
            inner = self.value(depth + 1)
            self.expect(")", "')'")
            return inner
        if self.accept("-"):
            inner = self.atom(depth + 1)
            if not all(type(item) in (int, float) for item in vector(inner)):
                self.fail("numbers after '-'")
            return tuple(-item for item in inner) if isinstance(inner, tuple) else -inner
        if kind != "name":
            self.fail("a value, such as 2, 'group' or TRUE")
        if text in _CONSTANTS and self.peek(1) != "(":
            self.at += 1
            return _CONSTANTS[text]
        return self.constant_or_call(self.call(depth))

    def constant_or_call(self, call: Call) -> Any:
        items = tuple(item for arg in call.args for item in vector(arg))
        if call.name in ("c", "I") and call.text != call.name and not call.kwargs:
            return AsIs(items) if call.name == "I" else items
        if call.name == "log" and len(items) == 1 and not call.kwargs:
            if type(items[0]) not in (int, float) or items[0] <= 0:
                self.fail("a positive number in log()")
            return math.log(items[0])
        return call

    def peek(self, ahead: int = 0) -> str:
        kind, text, _ = self.tokens[self.at + ahead]
        return text if kind == "symbol" else kind

    def accept(self, wanted: str) -> bool:
        found = self.peek() == wanted
        self.at += found
        return found

    def expect(self, wanted: str, description: str) -> str:
        if not self.accept(wanted):
            self.fail(description)
        return self.tokens[self.at - 1][1]

    def fail(self, expected: str) -> NoReturn:
        _, text, place = self.tokens[self.at]
        found = {"": "its end", "'": "an unclosed quote", '"': "an unclosed quote"}.get(text)
        raise ModelError(
            f"Cannot read the formula {self.formula[max(place - 60, 0) : place + 20]!r} at "
            f"character {place + 1} ({found or repr(text[:20])}): expected {expected}."
        )


def vector(value: Any) -> tuple[Any, ...]:
    """An argument as a tuple: in R a single value is a vector too."""
    return value if isinstance(value, tuple) else (value,)
