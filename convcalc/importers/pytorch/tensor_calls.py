"""PyTorch's arithmetic on tensors, and its ways to cut, join and reorder them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from math import inf, prod
from typing import Any

from convcalc.importers.graph import Measured, Op, Tensor
from convcalc.importers.pytorch.calls import Call, listed_dims, operands_in, translates

_OUR_NAMES = {
    **{"sub": "subtract", "mul": "multiply", "div": "divide", "truediv": "divide"},
    **{"true_divide": "divide", "max": "maximum", "min": "minimum", "exp": "exponential"},
    **{"logsigmoid": "log_sigmoid", "special_expit": "sigmoid", "negative": "neg"},
}


def _operand(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return Tensor((), values=[value] if isinstance(value, (int, float)) else None)


def _math(call: Call, function: str, *operands: Any) -> Tensor:
    call.graph.label = name = _OUR_NAMES.get(function, function)
    return call.add(Op.MATH, list(map(_operand, operands)), function=name)


@translates(
    "relu relu6 leaky_relu elu selu celu gelu silu mish sigmoid tanh softplus softsign hardsigmoid "
    "hardswish log_sigmoid logsigmoid special_expit exp neg negative abs sqrt erf log "
    "rrelu threshold hardshrink softshrink tanhshrink rsqrt reciprocal square sign floor ceil "
    "round trunc sin cos tan asin acos atan sinh cosh log2 log10 log1p expm1 erfc logit "
    "nan_to_num isnan isinf isfinite logical_not invert zero fill uniform bernoulli"
)
def _unary(call: Call, input: Tensor, *_: Any, **__: Any) -> Tensor:
    return _math(call, call.name, input)


@translates(
    "add sub subtract mul multiply div divide truediv true_divide pow maximum minimum "
    "floordiv floor_divide mod remainder fmod atan2 hypot eq ne lt le gt ge and or xor "
    "logical_and logical_or where masked_fill lerp copy normal"
)
def _arithmetic(call: Call, *given: Any, **named: Any) -> Tensor:
    extra = [each for each in named.values() if each is not None]
    return _math(call, call.name, *given, *extra)


@translates("addcmul addcdiv")
def _add_product(call: Call, input: Tensor, tensor1: Tensor, tensor2: Tensor, **_: Any) -> Tensor:
    ranks = zip_longest(reversed(tensor1.dims), reversed(tensor2.dims), fillvalue=1)
    inner = call._replace(results=[tuple(map(max, ranks))[::-1]])
    return _math(call, "add", input, _math(inner, call.name[-3:], tensor1, tensor2))


@translates("radd rsub rmul rdiv rtruediv rpow rfloordiv")
def _reflected(call: Call, input: Tensor, other: Any, **_: Any) -> Tensor:
    return _math(call, call.name[1:], other, input)


@translates("clamp clip clamp_min")
def _clamp(call: Call, input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    return _math(call, "clip", input, -inf if min is None else min, inf if max is None else max)


@translates("clamp_max")
def _clamp_max(call: Call, input: Tensor, max: Any) -> Tensor:
    return _clamp(call, input, None, max)


@translates("hardtanh")
def _hardtanh(
    call: Call, input: Tensor, min_val: float = -1, max_val: float = 1, inplace: bool = False
) -> Tensor:
    return _clamp(call, input, min_val, max_val)


@translates("softmax log_softmax softmin")
def _softmax(call: Call, input: Tensor, dim: int | None = None, *_: Any, **__: Any) -> Tensor:
    if dim is None:
        dim = 0 if input.rank in (0, 1, 3) else 1  # PyTorch's old rule
    kind = call.name.replace("min", "max")
    return call.add(Op.SOFTMAX, [input], kind=kind, dims=[dim % input.rank])


@translates(
    "contiguous clone detach data float double half bfloat16 long int bool requires_grad "
    "view reshape flatten unflatten squeeze unsqueeze view_as reshape_as ravel as_tensor"
)
def _reshape(call: Call, input: Tensor, *_: Any, **__: Any) -> Tensor:
    if prod(call.dims) != input.size:
        raise call.graph.unsupported("it reads its values as another type")
    return call.graph.reshape(input, call.dims)


@translates("expand expand_as broadcast_to")
def _expand(call: Call, input: Tensor, *asked: Any, **named: Any) -> Tensor:
    first = (*asked, *named.values())[0]
    sizes = Measured.all_of(first) if isinstance(first, Tensor) else asked[1:] and asked
    padded = call.graph.reshape(input, (1,) * (len(call.dims) - input.rank) + input.dims)
    return call.add(Op.EXPAND, [padded], sizes=sizes or listed_dims(first))


@translates("broadcast_tensors")
def _broadcast(call: Call, *tensors: Tensor) -> list[Tensor]:
    return [x if x.dims == call.dims else _expand(call, x, call.dims) for x in tensors]


@translates("repeat tile repeat_interleave")
def _repeat(call: Call, input: Tensor, *_: Any, **__: Any) -> Tensor:
    if input.rank != len(call.dims):
        return call.add(Op.OPAQUE, [input])
    grown = [dim for dim, (a, b) in enumerate(zip(input.dims, call.dims)) if a != b]
    if all(input.dims[dim] == 1 for dim in grown):
        return call.add(Op.EXPAND, [input])
    if call.name == "repeat_interleave" and min(grown) > 1:
        scales = [out / length for length, out in zip(input.dims, call.dims)]
        return call.add(Op.RESIZE, [input], scales=scales, options={})
    return call.add(Op.OPAQUE, [input], along=grown, channel_dim=1)


@translates("permute")
def _permute(call: Call, input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    return call.graph.permute(input, dims or (order if len(order) > 1 else listed_dims(order[0])))


@translates("transpose swapaxes swapdims t mT")
def _transpose(call: Call, input: Tensor, dim0: int = -1, dim1: int = -2) -> Tensor:
    order = list(range(input.rank))
    if input.rank > 1:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return call.graph.permute(input, order)


@translates("T")
def _reverse_dims(call: Call, input: Tensor) -> Tensor:
    return call.graph.permute(input, reversed(range(input.rank)))


@translates("movedim moveaxis")
def _movedim(call: Call, input: Tensor, source: Any, destination: Any) -> Tensor:
    pairs = zip(listed_dims(destination), listed_dims(source))
    moved = {to % input.rank: dim % input.rank for to, dim in pairs}
    rest = (dim for dim in range(input.rank) if dim not in moved.values())
    return call.graph.permute(
        input, [moved[d] if d in moved else next(rest) for d in range(input.rank)]
    )


def _reduced(call: Call, x: Tensor, how: str, dim: Any) -> list[Tensor]:
    reduced = call.graph.reduce(x, how, listed_dims(dim)) if x.rank else x
    return [call.graph.reshape(reduced, call.dims)] * len(call.results)


@translates(
    "mean sum amax amin prod var std var_mean std_mean logsumexp argmax argmin median any all"
)
def _reduce(call: Call, input: Tensor, dim: Any = None, *_: Any, **__: Any) -> list[Tensor]:
    how = "max" if call.name == "amax" else call.name
    return _reduced(call, input, how, None if isinstance(dim, bool) else dim)


@translates("max min")
def _extreme(call: Call, input: Tensor, dim: Any = None, *_: Any, **named: Any) -> list[Tensor]:
    other = named.get("other", dim)
    if isinstance(other, Tensor):
        return [_math(call, call.name, input, other)]
    return _reduced(call, input, call.name, dim)


@translates("norm linalg_norm linalg_vector_norm")
def _norm(
    call: Call, input: Tensor, p: Any = 2, dim: Any = None, *_: Any, **named: Any
) -> list[Tensor]:
    is_l2 = named.get("ord", p) in (2, "fro", None) and call.name != "linalg_norm"
    return _reduced(call, input, "l2" if is_l2 else "norm", dim)


@translates("cat concat concatenate")
def _cat(call: Call, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return call.add(Op.CONCAT, tensors, dim=dim % len(call.dims))


@translates("hstack vstack dstack")
def _cat_along(call: Call, tensors: Sequence[Tensor]) -> Tensor:
    if any(each.rank != len(call.dims) for each in tensors):
        raise call.graph.unsupported("its operands lack a dimension")
    return _cat(call, tensors, "vhd".index(call.name[0]))


@translates("stack")
def _stack(call: Call, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    dims = list(call.dims)
    dims[dim] = 1
    return _cat(call, [call.graph.reshape(each, dims) for each in tensors], dim)


@translates("chunk split split_with_sizes tensor_split")
def _split(call: Call, input: Tensor, _: Any = None, dim: int = 0, **__: Any) -> list[Tensor]:
    return call.graph.split(input, dim, [dims[dim] for dims in call.results])


@translates("unbind")
def _unbind(call: Call, input: Tensor, dim: int = 0) -> list[Tensor]:
    parts = call.graph.split(input, dim, [1] * input.dims[dim])
    return [call.graph.reshape(part, call.dims) for part in parts]


@translates("narrow")
def _narrow(call: Call, input: Tensor, dim: int, start: int, length: int) -> Tensor:
    kept = range(input.dims[dim])[start:][:length]
    return call.graph.slice(input, {dim % input.rank: kept}, tied=True)


@translates("select")
def _select(call: Call, input: Tensor, dim: int, index: int) -> Tensor:
    return call.graph.reshape(_narrow(call, input, dim, index, 1), call.dims)


def _slices(x: Tensor, index: Any) -> list[slice] | None:
    """One for each leading dimension; None where tensors or lists pick the values."""
    items = [each for each in (index if isinstance(index, tuple) else (index,)) if each is not None]
    found = []
    for item in items:
        if item is Ellipsis:
            found += [slice(None)] * (x.rank - len(items) + 1)
        elif isinstance(item, slice):
            found.append(item)
        elif isinstance(item, int) and not isinstance(item, bool):
            found.append(slice(item, item + 1 or None))
        else:
            return None
    return found


@translates("getitem")
def _getitem(call: Call, input: Tensor, index: Any) -> Tensor:
    call.graph.label = "index"
    slices = _slices(input, index)
    if slices is None:
        items = index if isinstance(index, tuple) else (index,)
        along = [dim for dim, item in enumerate(items) if item != slice(None)]
        is_plain = len(along) == 1 and not any(x.traced for x in operands_in(index))
        return call.add(Op.OPAQUE, operands_in(input, index), along=along if is_plain else None)
    ranges = {d: range(input.dims[d])[cut] for d, cut in enumerate(slices) if cut != slice(None)}
    bounds = (bound for each in slices for bound in (each.start, each.stop))
    call.graph.decisive += [bound for bound in bounds if isinstance(bound, Measured)]
    # Only a margin counted from its own edge means the same at every size.
    absolute = any((each.start or 0) < 0 or (each.stop or 0) > 0 for each in slices)
    kept = call.graph.slice(input, ranges, absolute or call.caller_read_sizes)
    return call.graph.reshape(kept, call.dims)


@translates("setitem")
def _setitem(call: Call, input: Tensor, index: Any, value: Any) -> Tensor:
    call.graph.label = "assign"
    slices = _slices(input, index) if input.traced else None
    along = [dim for dim, each in enumerate(slices) if each != slice(None)] if slices else None
    return call.add(Op.OPAQUE, operands_in(input, index, value), along=along, channel_dim=1)


@translates("pad")
def _pad(
    call: Call, input: Tensor, pad: Sequence[int], mode: str = "constant", value: Any = None
) -> Tensor:
    pairs = [(int(a), int(b)) for a, b in zip(pad[::2], pad[1::2])]
    margins = [(0, 0)] * (input.rank - len(pairs)) + pairs[::-1]
    mode = "zeros" if mode == "constant" else mode
    return call.add(Op.PAD, [input], margins=margins, mode=mode, tied=call.caller_read_sizes)


@translates("matmul mm bmm mv dot")
def _matmul(call: Call, input: Tensor, *given: Tensor, **named: Tensor) -> Tensor:
    (other,) = (*given, *named.values())
    return call.graph.matmul(input, other, call.dims)


@translates("rmatmul")
def _reflected_matmul(call: Call, input: Tensor, other: Tensor) -> Tensor:
    return call.graph.matmul(other, input, call.dims)


@translates("addmm baddbmm")
def _addmm(call: Call, input: Tensor, a: Tensor, b: Tensor, **_: Any) -> Tensor:
    return _math(call, "add", call.graph.matmul(a, b, call.dims), input)


@translates("einsum")
def _einsum(call: Call, equation: Any, *operands: Any) -> Tensor:
    if not isinstance(equation, str):
        raise call.graph.unsupported("its indices are not given as letters")
    return call.graph.einsum(equation, operands_in(operands))


@translates("normalize")
def _normalize(call: Call, input: Tensor, *_: Any, **__: Any) -> Tensor:
    return call.add(Op.MATH, [input], function="normalize")


@translates("glu")
def _glu(call: Call, input: Tensor, dim: int = -1) -> Tensor:
    value, gate = call.graph.split(input, dim, [call.dims[dim]] * 2)
    return _math(call, "multiply", value, _math(call, "sigmoid", gate))


@translates(
    "roll flip rot90 unfold gather index_select take_along_dim scatter cumsum sort topk argsort "
    "tril triu diagonal affine_grid cosine_similarity pairwise_distance one_hot multinomial "
    "gumbel_softmax"
)
def _without_products(call: Call, *given: Any, **named: Any) -> list[Tensor]:
    """They move or compare values, and so have neither weights nor multiplies."""
    return [call.add(Op.OPAQUE, operands_in(*given, *named.values()))] * len(call.results)


@translates("fold grid_sample fractional_max_poolNd fractional_max_poolNd_with_indices")
def _resampled(call: Call, *given: Any, **named: Any) -> list[Tensor]:
    operands = operands_in(*given, *named.values())
    return [call.add(Op.OPAQUE, operands, channel_dim=1)] * len(call.results)
