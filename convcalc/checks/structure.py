"""A network reduced to what it computes, however a spec or a framework happens to write it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from zlib import crc32

from convcalc.geometry import Resampling, Window
from convcalc.layers import Operation, Outcome
from convcalc.layers.options import ACTIVATIONS
from convcalc.network import Layer, Network
from convcalc.shapes import Shape


class Node:
    """A layer, or an activation, whether that has its own row or is an option of a layer.

    `statement` is what was written and `effect` what it comes to. Neither holds the map's size,
    so a change in one layer does not pass for a change in those after it.
    """

    def __init__(
        self, layer: Layer, family: str, statement: object, effect: object, sources: list[Node]
    ) -> None:
        self.layer = layer
        self.family = family
        self.statement = statement
        self.effect = effect
        self.sources = sources
        self.activation = ""
        self.depth: int = 1 + max((source.depth for source in sources), default=0)
        # Tells branches of equal length apart by what they compute.
        self.fingerprint: int = crc32(
            repr((effect, sorted(x.fingerprint for x in sources))).encode()
        )

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def is_own_row(self) -> bool:
        return not self.activation or self.layer.operation.kind.transparent

    def equals(self, other: Node) -> bool:
        return self.statement == other.statement or self.effect == other.effect


def _family(operation: Operation, outcome: Outcome) -> str:
    """Kinds that can compute the same thing, such as `depthwise` and a grouped `conv`."""
    kind = operation.kind
    if kind.channel_bias and outcome.multiplies and len(outcome.weight_shape) > 1:
        return "convolution" if "kernel" in operation.given else "dense"
    return kind.name.replace("adaptive", "global") if outcome.reads[0] is None else kind.name


def _step_effect(step: Window | Resampling, border: Window | None) -> object:
    if isinstance(step, Resampling):
        return step.ratio, step.mode, step.align_corners
    before, after = (border.before, border.after) if border else (0, 0)
    overhang = (step.out - 1) * step.stride + step.span - step.size - step.before - step.after
    dilation = step.dilation if step.kernel > 1 else 1
    extra = step.out - step.size * step.stride if step.transposed else overhang > 0
    sides = step.before + before, step.after + after
    return step.kernel, step.stride, dilation, sides, step.transposed, extra


@lru_cache(maxsize=4096)
def _signature(
    operation: Operation, x: Shape, outcome: Outcome, border: tuple[Window, ...]
) -> tuple[str, object, object]:
    family, steps = _family(operation, outcome), outcome.reads[0]
    settings: dict[str, Any] = operation.settings(len(x.size)) | {"rate": operation.value("rate")}
    stated = tuple(settings.items())
    if "shape" in settings:  # written in the spec's own layout
        stated = tuple({**settings, "shape": outcome.shape[:2]}.items())
    counts = outcome.weight_shape, outcome.weights, outcome.biases, outcome.buffers
    if steps:
        shape: object = tuple(map(_step_effect, steps, border or [None] * len(steps)))
    else:
        shape = () if family == "dense" or family.startswith("global") else stated
    margins = tuple((window.before, window.after) for window in border)
    statement = family, operation.kind.name, stated, margins
    return family, statement, (family, shape, counts, outcome.shape.channels)


def _is_bookkeeping(layer: Layer) -> bool:
    """`identity`, `flatten` and the like, which one framework writes out and the next does not."""
    if len(layer.sources) > 1 or layer.holds_weights or layer.multiplies:
        return False
    kind, x = layer.operation.kind, layer.sources[0].shape
    if kind.transparent:
        return kind.name not in ACTIVATIONS and "rate" not in kind.options
    is_flat = layer.shape.positions == 1 and layer.shape.values == x.values
    return kind.min_inputs > 1 or (is_flat and layer.outcome.reads[0] is None and not kind.spatial)


def _is_border(layer: Layer, readers: dict[Layer, list[Layer]]) -> bool:
    """A `pad` that only kernels read is their padding."""
    if layer.kernel_windows or "padding" not in layer.operation.given:
        return False
    kernels = [reader.kernel_windows for reader in readers.get(layer, [])]
    return bool(kernels) and all(windows and not windows[0].transposed for windows in kernels)


def _nodes(network: Network, with_dropout: bool) -> dict[Layer, Node]:
    last = {each: Node(each, "input", at, at, []) for at, each in enumerate(network.inputs)}
    readers = network.readers()
    borders: dict[Layer, tuple[Window, ...]] = {}
    for layer in network.layers:
        operation, sources = layer.operation, [last[source] for source in layer.sources]
        kind, node = operation.kind, sources[0]
        function = kind.name if kind.name in ACTIVATIONS else operation.value("activation")
        is_dropped = kind.transparent and (not with_dropout or "rate" not in kind.options)
        if _is_border(layer, readers):
            borders[layer] = layer.windows
        elif not is_dropped and not _is_bookkeeping(layer):
            border = borders.get(layer.sources[0], ())
            family, *sides = _signature(operation, layer.sources[0].shape, layer.outcome, border)
            state = bool(layer.shares), layer.context.trainable or not layer.params
            node = Node(layer, family, (sides[0], state), (sides[1], state), sources)
        if function not in (None, "none"):
            node = Node(layer, "activation", function, function, [node])
            node.activation = function
        last[layer] = node
    return last


def _post_order(ends: list[Node]) -> Iterator[Node]:
    seen: set[Node] = set()
    waiting = [(node, False) for node in reversed(ends)]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            waiting.append((node, True))
            # The longest branch comes first, so the order in which they were written is lost.
            order = sorted(node.sources, key=lambda each: (-each.depth, each.fingerprint))
            waiting += [(source, False) for source in reversed(order)]


class Structure:
    def __init__(self, network: Network, with_dropout: bool) -> None:
        nodes = _nodes(network, with_dropout)
        self.inputs = [nodes[each] for each in network.inputs]
        self.outputs = [nodes[each] for each in network.outputs]
        ordered = _post_order([*self.outputs, *reversed(nodes.values())])
        self.nodes = [node for node in ordered if node.sources]
