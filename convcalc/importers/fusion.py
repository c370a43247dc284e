"""Puts back together what a framework or an exporter spelled as several operations."""

from __future__ import annotations

from collections import Counter
from itertools import islice

from convcalc.importers.activations import POINTS, UNKNOWN, Samples, activation_with, applied
from convcalc.importers.graph import Graph, Node, Op, Tensor
from convcalc.layers import KINDS

_LONGEST_FORMULA = 12  # operations; GELU's tanh form has nine


def simplify(graph: Graph) -> None:
    _skip_broadcasts(graph)
    _fuse_formulas(graph)
    _drop_idle(graph)
    _fuse_pairs(graph)
    _drop_idle(graph)


def _skip_broadcasts(graph: Graph) -> None:
    """`x * gate.expand_as(x)` is `x * gate`."""
    expanded = {node.output: node.x for node in graph.nodes if node.op is Op.EXPAND}
    for node in graph.nodes:
        if node.op is Op.MATH and any(
            each not in expanded and each.dims == node.output.dims for each in node.traced
        ):
            node.inputs = [each and expanded.get(each, each) for each in node.inputs]


def _drop_idle(graph: Graph) -> None:
    """Drop what reaches no output and counts for nothing."""
    needed, kept = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if node.output in needed or node.stored or node.multiplies:
            needed.update(node.traced)
            kept.append(node)
    graph.nodes = kept[::-1]


def _constant(tensor: Tensor | None) -> Samples:
    if tensor and tensor.values and tensor.size == 1:
        return (tensor.values[0],) * len(POINTS)
    return UNKNOWN


def _fuse_formulas(graph: Graph) -> None:
    """Make one node of each activation, such as `x * sigmoid(x)`, and of each unnamed chain."""
    # For each tensor, the earlier ones that it is a fixed function of, nearest first.
    formulas: dict[Tensor, dict[Tensor, Samples]] = {}
    unnamed: dict[Tensor, Node] = {}
    for node in graph.nodes:
        if node.op is not Op.MATH or node.stored:
            continue
        traced, function = node.traced, node.attrs["function"]
        if any(each.dims != node.output.dims for each in traced):
            continue
        known = {x: {x: POINTS} | formulas.get(x, {}) for x in traced}
        roots = (root for root in known[traced[0]] if all(root in known[x] for x in traced))
        formulas[node.output] = found = {
            root: applied(
                function, [known[x][root] if x in known else _constant(x) for x in node.inputs]
            )
            for root in islice(roots, _LONGEST_FORMULA)
        }
        if function in KINDS and KINDS[function].transparent:
            continue
        if function in ("add", "multiply") and len(traced) == 1 and found[traced[0]] == POINTS:
            node.op, node.inputs = Op.RESHAPE, [traced[0]]  # such as the `0 + x` that starts a sum
            continue
        for root, samples in found.items():
            if name := activation_with(samples):
                node.inputs, node.attrs = [root], {"function": name}
                break
        else:
            before = unnamed.get(traced[0])
            if len(known) == 1:
                if before and before.scope is node.scope:
                    node.inputs = [*before.inputs, *(x for x in node.inputs if x not in known)]
                    node.attrs, node.label = {"function": ""}, "elementwise"
                unnamed[node.output] = node


def _fuse_pairs(graph: Graph) -> None:
    uses = Counter([*graph.outputs, *(x for node in graph.nodes for x in node.traced)])
    makers: dict[Tensor, Node] = {}  # of the tensors that have one reader
    kept = []
    for node in graph.nodes:
        before = makers.get(node.traced[0])
        if before and (_absorb_affine(before, node) or _absorb_grouping(before, node, makers)):
            before.output = node.output
            node = before
        else:
            if before:
                _absorb_padding(before, node)
                _absorb_slice(before, node)
                _absorb_reduction(makers.get(before.x) if before.op is Op.RESHAPE else before, node)
            kept.append(node)
        if uses[node.output] == 1:
            makers[node.output] = node
    graph.nodes = kept


def _absorb_affine(layer: Node, node: Node) -> bool:
    """A bias that is added after a product, or a scale and a shift after a bare normalisation."""
    slot = {"multiply": 1, "add": 2}.get(node.attrs.get("function", ""))
    if not slot or layer.op not in (Op.CONV, Op.DENSE, Op.NORM, Op.LAYERNORM):
        return False
    constants = [each for each in node.inputs if each and each.stored]
    if len(node.inputs) != 2 or len(constants) != 1 or any(layer.inputs[slot:3]):
        return False
    out, (constant,) = layer.output, constants
    from_end = 1 if layer.op in (Op.DENSE, Op.LAYERNORM) else out.rank - 1
    per_channel = (out.dims[-from_end], *[1] * (from_end - 1))
    if constant.dims[-from_end:] != per_channel or constant.size != per_channel[0]:
        return False
    if node.output.dims != out.dims:
        return False
    layer.inputs[slot] = constant
    return True


def _absorb_grouping(norm: Node, node: Node, makers: dict[Tensor, Node]) -> bool:
    """Exporters write group normalisation as instance normalisation between two reshapes."""
    split = makers.get(norm.x) if norm.attrs.get("kind") == "instancenorm" else None
    if not split or not (split.op is node.op is Op.RESHAPE) or norm.x.rank != 3 or norm.stored:
        return False
    dims, (batch, groups, _) = split.x.dims, norm.x.dims
    if node.output.dims != dims or len(dims) < 2 or dims[0] != batch or dims[1] % groups:
        return False
    norm.inputs = [split.x, None, None, None]
    norm.attrs = {"kind": "groupnorm", "options": {"groups": groups}}
    return True


def _absorb_padding(pad: Node, node: Node) -> None:
    """A convolution's module pads by itself for `padding_mode`, or to imitate TensorFlow."""
    if pad.op is not Op.PAD or node.op is not Op.CONV or node.attrs["transposed"]:
        return
    margins, options = pad.attrs["margins"], node.attrs["options"]
    if pad.scope is not node.scope or not pad.scope.path or node.x is not pad.output:
        return
    if any(map(any, margins[:2])) or min(map(min, margins)) < 0:
        return
    if isinstance(options["padding"], str) or any(map(any, options["padding"])):
        return
    node.inputs[0] = pad.x
    options |= {"padding": tuple(margins[2:]), "padding_mode": pad.attrs["mode"]}
    node.attrs["tied"] = pad.attrs.get("tied")


def _absorb_slice(first: Node, node: Node) -> None:
    """A crop is exported as one slice for each axis."""
    if first.op is node.op is Op.SLICE and first.scope is node.scope:
        pairs = list(zip(first.attrs["ranges"], node.attrs["ranges"]))
        if all(a.step > 0 and b.step > 0 for a, b in pairs):
            node.inputs = first.inputs
            node.attrs["ranges"] = [a[b.start : b.stop : b.step] for a, b in pairs]
            node.attrs["tied"] |= first.attrs["tied"]


def _absorb_reduction(first: Node | None, node: Node) -> None:
    """`x.mean(3).mean(2)` is one global pool."""
    if not first or not (first.op is node.op is Op.REDUCE):
        return
    if not first.attrs["how"] == node.attrs["how"] in ("mean", "max", "sum"):
        return
    left, seen = ([(d, n) for d, n in enumerate(x.dims) if n > 1] for x in (first.output, node.x))
    pairs = zip(seen, left)
    dims = first.attrs["dims"] | {dim for (own, _), (dim, _) in pairs if own in node.attrs["dims"]}
    if [n for _, n in left] == [n for _, n in seen] and min(dims) > 1:
        first.attrs["dims"] = dims
        first.output = Tensor([1 if d in dims else n for d, n in enumerate(first.x.dims)], True)
        node.op, node.inputs = Op.RESHAPE, [first.output]
