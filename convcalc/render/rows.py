"""The rows of a table: layers, or blocks folded to a depth."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

from convcalc.network import Layer, Network, Totals
from convcalc.phrases import counted
from convcalc.render.describe import layer_words

ALL = 0  # the depth at which nothing is folded
_ALWAYS_OPEN, _SHORT, _TOO_SHORT, _LONG = 60, 40, 8, 100
_MOST_SOURCES = 4


class Row(NamedTuple):
    name: str
    words: tuple[str, ...]
    output: Layer
    layers: list[Layer]
    sources: list[str]  # the rows or inputs that it reads
    weights: int
    biases: int
    multiplies: int
    is_folded: bool = False


def _prefix(layer: Layer, depth: int) -> str:
    return ".".join(layer.name.split(".", depth)[:depth])


def default_depth(network: Network) -> int:
    """The deepest that keeps the table short."""
    layers = network.layers
    if len(layers) <= _ALWAYS_OPEN or not any("." in layer.name for layer in layers):
        return ALL
    depth = shown = 0
    while shown < len(layers):
        deeper = sum(1 for _ in groupby([_prefix(layer, depth + 1) for layer in layers]))
        if depth and deeper > (_LONG if shown < _TOO_SHORT else _SHORT):
            return depth
        depth, shown = depth + 1, deeper
    return ALL


def _folded(network: Network, name: str, layers: list[Layer], sources: list[str]) -> Row:
    group = network.groups.get(name)
    words = (f"({counted(len(layers), 'layer')})",)
    if group and group.copies is not None:
        inner = layer_words(layers[0]) if layers[0].name == f"{name}.0" else ()
        alike = inner and all(layer_words(layer) == inner for layer in layers)
        label = (f"{group.copies:,} ×", *(inner if alike else [group.label]))
    else:
        label = (group.label,) if group else words
    output, totals = group.output if group else layers[-1], Totals.of(layers)
    counts = totals.weights, totals.biases, totals.multiplies
    return Row(name, label, output, layers, sources, *counts, is_folded=True)


def rows(network: Network, depth: int | None = None) -> list[Row]:
    depth = default_depth(network) if depth is None else depth
    if depth == ALL:
        return [
            _single(layer, [source.name for source in layer.sources]) for layer in network.layers
        ]
    found = []
    row_names = {each: each.name for each in network.inputs}
    for name, run in groupby(network.layers, lambda layer: _prefix(layer, depth)):
        layers = list(run)
        read = [row_names[each] for layer in layers for each in layer.sources if each in row_names]
        if len(layers) == 1 and layers[0].name == name:
            found.append(_single(layers[0], read))
        else:
            found.append(_folded(network, name, layers, list(dict.fromkeys(read))))
        # A folded row's name stands for its output only.
        row_names |= {layer: layer.name for layer in layers} | {found[-1].output: name}
    return found


def _single(layer: Layer, sources: list[str]) -> Row:
    counts = layer.weights, layer.biases, layer.multiplies
    return Row(layer.name, layer_words(layer), layer, [layer], sources, *counts)


def type_words(network: Network, table: list[Row]) -> list[tuple[str, ...]]:
    """Each row's description, with its sources unless it just reads the row above."""
    above = [each.name for each in network.inputs[:1]] if len(network.inputs) == 1 else []
    described = []
    for row in table:
        described.append(row.words if row.sources == above else (*row.words, *_source_words(row)))
        above = [row.name]
    return described


def _source_words(row: Row) -> list[str]:
    block = row.name[: row.name.rfind(".") + 1]
    short = (name.removeprefix(block) for name in row.sources)
    names = [name if x.isdecimal() else x for name, x in zip(row.sources, short)]
    if len(names) > _MOST_SOURCES:
        names = [*names[:2], f"{len(names) - 3:,} more", names[-1]]
    names[0] = f"← {names[0]}"
    return [*(f"{name}," for name in names[:-1]), names[-1]]
