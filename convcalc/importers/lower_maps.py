"""The rows that change a map's size or keep some of its channels, without weights."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from convcalc.importers import axes as ax
from convcalc.importers.graph import Measured, Node, Tensor
from convcalc.importers.placing import Placed, Placing
from convcalc.layers import Operation
from convcalc.network import Layer

_POOLS = {"mean": "avgpool", "max": "maxpool", "l2": "lppool"}
_FINEST_SCALE = 1000
_MOST_COPIES = 4  # a grey image made colour


def plain(net: Placing, node: Node) -> Placed:
    x = net.as_map(node.x, node)
    if x is None:
        return net.custom(node, channel_dim=1)
    operation = Operation.of(node.attrs["kind"], **node.attrs.get("options", {}))
    tied = bool(node.attrs.get("tied"))
    return net.checked(net.rows.add(node, operation, [x.layer], tied=tied), node)


def _changed(node: Node) -> list[int]:
    return [dim for dim, (a, b) in enumerate(zip(node.x.dims, node.output.dims)) if a != b]


def _as_map(net: Placing, node: Node, changed: Sequence[int]) -> tuple[Placed, int | None]:
    """The input, with the dimension of its channels if it is a map that keeps them."""
    x = net.settled(node.x, node)
    is_unflattened = not x.layer.shape.size and node.x.rank > 3
    if is_unflattened and min(changed, default=2) > 1:
        x = net.as_map(node.x, node) or x
    channel_dim = net.channel_dim(x)
    is_kept = 0 not in changed and channel_dim not in changed
    return x, channel_dim if is_kept and x.layer.shape.size else None


def _per_axis(values: Sequence[Any], channel_dim: int) -> tuple[Any, ...]:
    return tuple(values[dim] for dim in ax.spatial_dims(len(values), channel_dim))


def _steps(
    net: Placing, node: Node, x: Placed, channel_dim: int, operations: Sequence[Operation]
) -> Placed:
    layer = x.layer
    for operation in operations:
        tied = bool(node.attrs.get("tied"))
        layer = net.rows.add(node, operation, [layer], tied=tied, is_helper=len(operations) > 1)
    return net.checked(layer, node, channel_dim)


def pad(net: Placing, node: Node) -> Placed:
    changed = [dim for dim, pair in enumerate(node.attrs["margins"]) if any(pair)]
    x, channel_dim = _as_map(net, node, changed)
    if not changed and not node.attrs.get("tied"):
        return x
    if channel_dim is None:
        return net.custom(node, changed, [x]) if changed else x
    margins = _per_axis(node.attrs["margins"], channel_dim)
    added = tuple((max(a, 0), max(b, 0)) for a, b in margins)
    cut = tuple((max(-a, 0), max(-b, 0)) for a, b in margins)
    steps = [Operation.of("crop", trim=cut)] * any(map(any, cut))
    if any(map(any, added)) or not steps:
        steps.insert(0, Operation.of("pad", padding=added))
    return _steps(net, node, x, channel_dim, steps)


def _channel_slice(net: Placing, node: Node, x: Placed, dim: int) -> Placed:
    kept, held = node.attrs["ranges"][dim], x.axes[dim]
    axes = ax.with_channels(x.axes, node.output.dims)
    if axes is None or len(held) != 1 or (kept.step != 1 and len(kept) > 1):
        return net.custom(node, [dim], [x])
    if held[0].length * held[0].step != x.layer.shape.channels:
        return net.custom(node, [dim], [x])
    operation = Operation.of("slice", channels=ax.channels_in(axes), start=kept[0] * held[0].step)
    # Only the channels of a flattened map depend on the input's size, and a vector ties to those.
    return Placed(net.rows.add(node, operation, [x.layer], tied=not x.layer.shape.size), axes)


def _in_two(node: Node, dim: int) -> tuple[Node, Node]:
    """The slice of one dimension, then that of the others."""

    def part(x: Tensor, ranges: list[range]) -> Node:
        return node.part(
            [x], Tensor(map(len, ranges), traced=True), node.attrs | {"ranges": ranges}
        )

    own, others = list(map(range, node.x.dims)), list(node.attrs["ranges"])
    own[dim], others[dim] = others[dim], range(len(others[dim]))
    first = part(node.x, own)
    return first, part(first.output, others)


def sliced(net: Placing, node: Node) -> Placed:
    ranges = node.attrs["ranges"]
    changed = [dim for dim, kept in enumerate(ranges) if kept != range(node.x.dims[dim])]
    x, channel_dim = _as_map(net, node, changed)
    if channel_dims := [dim for dim in changed if ax.is_channels(x.axes[dim])]:
        if len(changed) == 1:
            return _channel_slice(net, node, x, changed[0])
        first, rest = _in_two(node, channel_dims[0])
        net.placed[first.output] = sliced(net, first)
        return sliced(net, rest)
    if channel_dim is None or any(kept.step < 0 for kept in ranges):
        return net.custom(node, changed, [x])
    ranges = _per_axis(ranges, channel_dim)
    trim = tuple((r.start, max(n - r.stop, 0)) for r, n in zip(ranges, x.layer.shape.size))
    stride = tuple(kept.step for kept in ranges)
    steps = [Operation.of("crop", trim=trim)] * any(map(any, trim))
    steps += [Operation.of("avgpool", kernel=1, stride=stride)] * (max(stride) > 1)
    return _steps(net, node, x, channel_dim, steps)


def _measured_layer(net: Placing, sizes: Sequence[int]) -> Layer | None:
    """The layer whose size was read, and passed on as it was."""
    read = [each for each in sizes if isinstance(each, Measured)]
    if len(read) < len(sizes) or len({each.tensor for each in read}) > 1:
        return None
    x = net.placed.get(read[0].tensor)
    channel_dim = x and net.channel_dim(x)
    if not x or not channel_dim:
        return None
    return x.layer if [n.dim for n in read] == ax.spatial_dims(len(x.axes), channel_dim) else None


def resize(net: Placing, node: Node) -> Placed:
    x, channel_dim = _as_map(net, node, _changed(node))
    if channel_dim is None:
        return net.custom(node, channel_dim=1)
    size, options = _per_axis(node.output.dims, channel_dim), dict(node.attrs["options"])
    like, tied = None, bool(node.attrs.get("tied"))
    if scales := node.attrs.get("scales"):
        scale = [
            Fraction(r).limit_denominator(_FINEST_SCALE) for r in _per_axis(scales, channel_dim)
        ]
        if all(int(n * r) == out for n, r, out in zip(x.layer.shape.size, scale, size)):
            options["scale"] = tuple(r.numerator if r.denominator == 1 else r for r in scale)
        else:
            options["size"], tied = size, True
    elif like := _measured_layer(net, _per_axis(node.attrs["sizes"], channel_dim)):
        tied = False
    else:
        options["size"] = size
    net.rows.follows_input_size &= not tied
    layer = net.rows.add(node, Operation.of("upsample", **options), [x.layer], tied=tied, like=like)
    return net.checked(layer, node, channel_dim)


def expand(net: Placing, node: Node) -> Placed:
    """Copies of one position are an `upsample`, and a few of one channel a `concat`."""
    x, grown, dims = net.settled(node.x, node), _changed(node), node.output.dims
    if not grown:
        return x
    rank = max(len(each.shape.size) for each in net.rows.network.inputs)
    if not x.layer.shape.size and len(dims) == rank + 2 and min(grown) > 1:
        x = net.placed[node.x] = net.as_map(node.x, node) or x
    channel_dim = net.channel_dim(x)
    if channel_dim and grown == [channel_dim] and dims[channel_dim] <= _MOST_COPIES:
        copies = [x.layer] * dims[channel_dim]
        return net.checked(net.rows.add(node, Operation.of("concat"), copies), node, channel_dim)
    if channel_dim and x.layer.shape.size and {0, channel_dim}.isdisjoint(grown):
        attrs = {"sizes": node.attrs.get("sizes", dims), "options": {}, "tied": True}
        return resize(net, node.part(node.inputs, node.output, attrs))
    net.rows.follows_input_size &= grown == [channel_dim]
    if channel_dim and grown != [channel_dim]:
        return net.custom(node, operands=[x], channel_dim=channel_dim)
    return net.custom(node, grown, [x])


def reduce(net: Placing, node: Node) -> Placed:
    x, dims = net.settled(node.x, node), node.attrs["dims"]
    pool, shape = _POOLS.get(node.attrs["how"]), x.layer.shape
    gone = [run for dim in dims for run in x.axes[dim]]
    axes = tuple(() if dim in dims else held for dim, held in enumerate(x.axes))
    if ax.holds(tuple(gone), ax.BATCH):
        raise ax.NotABatch
    if shape.size and all(run.axis >= 0 for run in gone) and ax.length_of(gone) == shape.positions:
        if pool:
            return Placed(net.rows.add(node, Operation.of(f"global_{pool}"), [x.layer]), axes)
        pooled = (*[1] * len(shape.size), shape.channels)
        return Placed(net.rows.custom(node, [x.layer], False, shape=pooled), axes)
    if ax.is_channels(tuple(gone)) and (kept := ax.with_channels(x.axes, node.output.dims)):
        operation = Operation.of("channel_pool", channels=ax.channels_in(kept))
        return Placed(net.rows.add(node, operation, [x.layer]), kept)
    channel_dim = net.channel_dim(x)
    if pool and channel_dim and channel_dim not in dims:
        kernel = [length if dim in dims else 1 for dim, length in enumerate(node.x.dims)]
        operation = Operation.of(pool, kernel=_per_axis(kernel, channel_dim))
        return net.checked(net.rows.add(node, operation, [x.layer], tied=True), node, channel_dim)
    return net.custom(node, operands=[x])
