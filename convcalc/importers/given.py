"""The shapes that `--input` gives a model which needs them before it can be read."""

from __future__ import annotations

from convcalc.shapes import Shape
from convcalc.spec.inputs import Input
from convcalc.spec.model import INPUT, Overrides
from convcalc.spec.overrides import assignment, given_layout, option_spans
from convcalc.spec.values import Scope, Vocabulary


def given_shapes(overrides: Overrides, rank: int | None) -> list[tuple[str | None, Shape]]:
    """Each with its name, if it has one. `rank` is that of the model's first window layer."""
    layout = given_layout(overrides)
    found: list[tuple[str | None, Shape]] = []
    for span in option_spans("--input", overrides.input):
        name, text = assignment(span) if "=" in span.text else (None, span)
        shape = Input.read(INPUT, text, layout, Vocabulary()).shape(Scope(), rank)
        found.append((name.text if name else None, shape))
    return found
