"""Reading the options that change a network, for specs and models alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from convcalc.diagnostics import Problem, Source, Span
from convcalc.phrases import listed, quoted, suggestion
from convcalc.spec.inputs import Layout
from convcalc.spec.model import Overrides


def option_spans(option: str, texts: Sequence[str]) -> list[Span]:
    return [Source(option, text, is_option=True).whole() for text in texts]


def assignment(span: Span) -> tuple[Span, Span]:
    name, equals, _ = span.text.partition("=")
    if not equals:
        cause = f"{quoted(span.text)} is not NAME=VALUE"
        raise Problem("bad-value", cause, "write, say, base=32", span)
    return span.part(0, len(name.rstrip())), span.part(len(name) + 1)


def given_layout(overrides: Overrides) -> Layout | None:
    return Layout.read(*option_spans("--layout", [overrides.layout])) if overrides.layout else None


def given_inputs(
    overrides: Overrides,
    names: Sequence[str],
    differ: Callable[[], bool],
    owner: str = "network",
    aliases: Mapping[str, str] = {},
) -> dict[str, Span]:
    """The shape that `--input` gives each input. A bare one goes to all, unless they `differ`."""
    given: dict[str, Span] = {}
    for span in option_spans("--input", overrides.input):
        if "=" in span.text:
            name, shape = assignment(span)
            meant = aliases.get(name.text, name.text)
            if meant not in names:
                cause = f"the {owner} has no input {quoted(name.text)}"
                raise Problem("unknown-layer", cause, suggestion(name.text, names), name)
            given[meant] = shape
        elif differ():
            cause = f"the inputs {listed(names)} differ in shape"
            fix = f"say which one is meant: --input {names[0]}={span.text}"
            raise Problem("ambiguous", cause, fix, span)
        else:
            given |= dict.fromkeys(names, span)
    return given
