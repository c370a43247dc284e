"""Integers that remember the sum they came from.

Formulas are written for plain integers. Fed with `Term`s, the same code yields its own working.
A plain 1 in a product and a plain 0 in a sum leave no trace, so unused options stay out of sight.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

SYMBOL = "symbol"
_SUM, _PRODUCT, _ATOM = range(3)
# For each operation: how tightly it binds, and how tightly its operands must to go unbracketed.
_BINDING = {
    "+": (_SUM, _SUM, _SUM),
    "-": (_SUM, _SUM, _PRODUCT),
    "*": (_PRODUCT, _PRODUCT, _PRODUCT),
    "/": (_PRODUCT, _PRODUCT, _ATOM),
    "%": (_SUM, _ATOM, _ATOM),
    "floor": (_ATOM, _PRODUCT, _ATOM),
    "ceil": (_ATOM, _PRODUCT, _ATOM),
    "max": (_ATOM, _SUM, _SUM),
}
TEXT = {
    "+": "{} + {}",
    "-": "{} − {}",
    "*": "{}·{}",
    "/": "{} / {}",
    "%": "{} mod {}",
    "floor": "⌊{} / {}⌋",
    "ceil": "⌈{} / {}⌉",
    "max": "max({}, {})",
    "()": "({})",
}


class Term(int):
    """A symbol (whose one operand, if any, defines it) or an operation on two operands."""

    operation: str
    operands: tuple[int, ...]
    name: str

    def __add__(self, other: int) -> int:
        return self if _is_plain(other, 0) else _term(int(self) + int(other), "+", self, other)

    def __radd__(self, other: int) -> int:
        return self if other == 0 else _term(other + int(self), "+", other, self)

    def __sub__(self, other: int) -> int:
        return self if _is_plain(other, 0) else _term(int(self) - int(other), "-", self, other)

    def __rsub__(self, other: int) -> int:
        return _term(other - int(self), "-", other, self)

    def __mul__(self, other: int) -> int:
        return self if _is_plain(other, 1) else _term(int(self) * int(other), "*", self, other)

    def __rmul__(self, other: int) -> int:
        return self if other == 1 else _term(other * int(self), "*", other, self)

    def __floordiv__(self, other: int) -> int:
        if _is_plain(other, 1):
            return self
        return _term(int(self) // int(other), "floor", self, other)

    def __mod__(self, other: int) -> int:
        return _term(int(self) % int(other), "%", self, other)


def _is_plain(number: int, value: int) -> bool:
    return number == value and not isinstance(number, Term)


def _term(value: int, operation: str, *operands: int, name: str = "") -> Term:
    term = Term(int(value))
    term.operation, term.operands, term.name = operation, operands, name
    return term


def _traced(value: int, operation: str, left: int, right: int) -> int:
    traced = isinstance(left, Term) or isinstance(right, Term)
    return _term(value, operation, left, right) if traced else value


def symbol(name: str, value: int) -> Term:
    return _term(value, SYMBOL, name=name)


def named(name: str, value: int) -> int:
    """Mark an intermediate result, which the working then shows as a step of its own."""
    return _term(value, SYMBOL, value, name=name) if isinstance(value, Term) else value


def ceil_div(number: int, divisor: int) -> int:
    return _traced(-(-int(number) // int(divisor)), "ceil", number, divisor)


def exact_div(number: int, divisor: int) -> int:
    """A division that is known to leave no remainder."""
    if _is_plain(divisor, 1):
        return number
    return _traced(int(number) // int(divisor), "/", number, divisor)


def larger(left: int, right: int) -> int:
    return _traced(max(int(left), int(right)), "max", left, right)


def as_number(term: int) -> str | None:
    """Spell symbols by their values: the `leaf` that puts the numbers into a formula."""
    if isinstance(term, Term) and term.operation != SYMBOL:
        return None
    return f"{term:,}" if term >= 0 else f"(−{-int(term):,})"


def written(
    term: int, leaf: Callable[[int], str | None] = as_number, notation: Mapping[str, str] = TEXT
) -> str:
    """Write a term out. `leaf` spells a part, or returns None to have it taken apart."""

    def write(part: int, needed: int) -> str:
        if (text := leaf(part)) is not None:
            return text
        assert isinstance(part, Term)
        # A long sum leans left, so walk down that side in a loop and not by recursion.
        operation, tail = part.operation, [part.operands[1]]
        binding, left_needs, right_needs = _BINDING[operation]
        left = part.operands[0]
        while operation == "+" and isinstance(left, Term) and left.operation == "+":
            if leaf(left) is not None:
                break
            tail.append(left.operands[1])
            left = left.operands[0]
        divides = operation == "*" and isinstance(left, Term) and left.operation == "/"
        text = write(left, _ATOM if divides else left_needs)
        for right in reversed(tail):
            divides = isinstance(right, Term) and right.operation == "/"
            text = notation[operation].format(text, write(right, _ATOM if divides else right_needs))
        return notation["()"].format(text) if binding < needed else text

    return write(term, _SUM)
