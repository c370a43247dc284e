"""The functions behind PyTorch's layers."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import prod
from typing import Any

from convcalc.importers.graph import Measured, Op, Tensor
from convcalc.importers.pytorch.calls import RECURRENT, Call, operands_in, translates

_RESIZE_MODES = {"nearest": "nearest", "nearest-exact": "nearest", "bicubic": "cubic"}
_RESIZE_MODES |= dict.fromkeys(("linear", "bilinear", "trilinear"), "linear")


def _rank(call: Call) -> int:
    return int(next(letter for letter in call.name if letter.isdecimal()))


def _spread(value: Any, rank: int) -> tuple[Any, ...]:
    values = tuple(value) if isinstance(value, Sequence) else (value,)
    return values * rank if len(values) == 1 else values


def _window(rank: int, **given: Any) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in given.items():
        if isinstance(value, str):
            options[name] = 0 if value == "valid" else value
        else:
            options[name] = tuple(map(int, _spread(value, rank)))
    if options.get("padding") != "same":
        options["padding"] = tuple((n, n) for n in _spread(options.get("padding", 0), rank))
    return options


def _on_maps(call: Call, op: Op, rank: int, inputs: list[Any], **attrs: Any) -> Tensor:
    """PyTorch's layers also take one sample without a batch."""
    x, graph = inputs[0], call.graph
    batch = (1,) * (x.rank == rank + 1)
    inputs[0] = graph.reshape(x, batch + x.dims)
    return graph.reshape(graph.add(op, inputs, batch + call.dims, **attrs), call.dims)


def _mapped(call: Call, x: Tensor, rank: int, kind: str, tied: bool, **options: Any) -> Tensor:
    return _on_maps(call, Op.MAP, rank, [x], kind=kind, options=options, tied=tied)


@translates("convNd")
def _conv(
    call: Call, input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1,
    padding: Any = 0, dilation: Any = 1, groups: int = 1,
) -> Tensor:  # fmt: skip
    rank = _rank(call)
    options = _window(rank, stride=stride, padding=padding, dilation=dilation)
    options["groups"] = int(groups)
    tied = call.module_read_sizes and max(options["stride"]) > 1
    inputs = [input, weight, bias]
    return _on_maps(call, Op.CONV, rank, inputs, transposed=False, options=options, tied=tied)


@translates("conv_transposeNd")
def _conv_transpose(
    call: Call, input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1,
    padding: Any = 0, output_padding: Any = 0, groups: int = 1, dilation: Any = 1,
) -> Tensor:  # fmt: skip
    rank = _rank(call)
    options = _window(rank, stride=stride, padding=padding, dilation=dilation)
    options["groups"] = int(groups)
    if any(extra := _spread(output_padding, rank)):
        options["output_padding"] = tuple(map(int, extra))
    inputs, tied = [input, weight, bias], call.module_read_sizes
    return _on_maps(call, Op.CONV, rank, inputs, transposed=True, options=options, tied=tied)


@translates("linear")
def _linear(call: Call, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.rank == 1:
        return call.add(Op.OPAQUE, [input, weight, bias], multiplies=input.size)
    return call.add(Op.DENSE, [input, weight, bias])


def _pool(call: Call, x: Tensor, kind: str, window: dict[str, Any], **options: Any) -> Tensor:
    rank = _rank(call)
    window["stride"] = window["stride"] or window["kernel"]
    kernel = _spread(window["kernel"], rank)
    read = [(n.tensor.dims[2:], n.dim) for n in kernel if isinstance(n, Measured)]
    is_whole = read == [(x.dims[2:], dim) for dim in range(2, x.rank)]
    if is_whole and prod(call.dims[2:]) == 1 and kind != "lppool":
        return _mapped(call, x, rank, f"global_{kind}", False)
    tied = call.module_read_sizes
    return _mapped(call, x, rank, kind, tied, **_window(rank, **window), **options)


@translates("max_poolNd max_poolNd_with_indices")
def _max_pool(
    call: Call, input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0,
    dilation: Any = 1, ceil_mode: bool = False, return_indices: bool = False,
) -> list[Tensor]:  # fmt: skip
    window = {"kernel": kernel_size, "stride": stride, "padding": padding, "dilation": dilation}
    return [_pool(call, input, "maxpool", window, ceil_mode=ceil_mode)] * len(call.results)


@translates("avg_poolNd")
def _avg_pool(
    call: Call, input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Any = None,
) -> Tensor:  # fmt: skip
    window = {"kernel": kernel_size, "stride": stride, "padding": padding}
    options = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
    return _pool(call, input, "avgpool", window, **options)


@translates("lp_poolNd")
def _lp_pool(
    call: Call, input: Tensor, norm_type: float, kernel_size: Any, stride: Any = None,
    ceil_mode: bool = False,
) -> Tensor:  # fmt: skip
    window = {"kernel": kernel_size, "stride": stride}
    return _pool(call, input, "lppool", window, ceil_mode=ceil_mode, norm=_exact(norm_type))


def _exact(number: float) -> int | Fraction:
    fraction = Fraction(number).limit_denominator(10**6)
    return fraction.numerator if fraction.denominator == 1 else fraction


@translates("adaptive_avg_poolNd adaptive_max_poolNd adaptive_max_poolNd_with_indices")
def _adaptive_pool(call: Call, input: Tensor, output_size: Any, *_: Any, **__: Any) -> list[Tensor]:
    rank, pool = _rank(call), "avgpool" if "avg" in call.name else "maxpool"
    size, asked = call.dims[-rank:], _spread(output_size, rank)
    if all(type(length) is int and length == 1 for length in asked):
        return [_mapped(call, input, rank, f"global_{pool}", False)] * len(call.results)
    tied = None in asked or call.caller_read_sizes
    return [_mapped(call, input, rank, f"adaptive_{pool}", tied, size=size)] * len(call.results)


@translates("max_unpoolNd")
def _max_unpool(
    call: Call, input: Tensor, indices: Tensor, kernel_size: Any, stride: Any = None,
    padding: Any = 0, output_size: Any = None,
) -> Tensor:  # fmt: skip
    rank = _rank(call)
    kernel = _spread(kernel_size, rank)
    tiles = _spread(stride or kernel, rank) == kernel and not any(_spread(padding, rank))
    if tiles and call.dims[2:] == tuple(n * k for n, k in zip(input.dims[2:], kernel)):
        return _mapped(call, input, rank, "upsample", output_size is not None, scale=kernel)
    return call.add(Op.OPAQUE, [input, indices], channel_dim=1)


@translates("interpolate")
def _interpolate(
    call: Call, input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest",
    align_corners: bool | None = None, recompute_scale_factor: Any = None, antialias: bool = False,
) -> Tensor:  # fmt: skip
    rank, sizes = input.rank - 2, list(zip(input.dims, call.dims))
    if mode == "area":
        return _mapped(call, input, rank, "adaptive_avgpool", True, size=call.dims[2:])
    widens = antialias and any(out < n for n, out in sizes)
    shifts = mode == "nearest-exact" and any(out % n for n, out in sizes)
    if widens or shifts or mode not in _RESIZE_MODES:
        return call.add(Op.OPAQUE, [input], channel_dim=1)
    options = {"mode": _RESIZE_MODES[mode], "align_corners": bool(align_corners)}
    if size is None:
        scales = (1, 1, *_spread(scale_factor, rank))
        return call.add(Op.RESIZE, [input], scales=scales, options=options)
    asked, tied = (0, 0, *_spread(size, rank)), call.caller_read_sizes
    return call.add(Op.RESIZE, [input], sizes=asked, options=options, tied=tied)


@translates("pixel_shuffle pixel_unshuffle")
def _pixel_shuffle(call: Call, input: Tensor, *factor: int, **named: int) -> Tensor:
    (scale,) = (*factor, *named.values())
    return _mapped(call, input, 2, call.name, False, scale=int(scale))


@translates("channel_shuffle native_channel_shuffle")
def _channel_shuffle(call: Call, input: Tensor, groups: int) -> Tensor:
    return call.add(Op.MAP, [input], kind="channel_shuffle", options={"groups": int(groups)})


@translates("local_response_norm")
def _lrn(call: Call, input: Tensor, size: int, *_: Any, **__: Any) -> Tensor:
    return call.add(Op.MAP, [input], kind="lrn", options={"size": int(size)})


@translates("batch_norm instance_norm")
def _batch_norm(call: Call, input: Tensor, *given: Any, **named: Any) -> Tensor:
    learnt, running = ["weight", "bias"], ["running_mean", "running_var"]
    named |= zip(running + learnt if call.is_functional else learnt + running, given)
    inputs = [input, *map(named.get, ("weight", "bias", "running_mean"))]
    options = {"track_running_stats": inputs[3] is not None}
    return call.add(Op.NORM, inputs, kind=call.name.replace("_", ""), options=options)


@translates("group_norm")
def _group_norm(
    call: Call, input: Tensor, num_groups: int, weight: Any = None, bias: Any = None,
    *_: Any, **__: Any,
) -> Tensor:  # fmt: skip
    options = {"groups": int(num_groups)}
    return call.add(Op.NORM, [input, weight, bias, None], kind="groupnorm", options=options)


@translates("layer_norm rms_norm")
def _layer_norm(
    call: Call, input: Tensor, normalized_shape: Any, weight: Any = None, bias: Any = None,
    *_: Any, **__: Any,
) -> Tensor:  # fmt: skip
    inputs = [input, weight, bias if isinstance(bias, Tensor) else None]
    return call.add(Op.LAYERNORM, inputs, count=len(_spread(normalized_shape, 1)))


@translates("prelu")
def _prelu(call: Call, input: Tensor, weight: Tensor) -> Tensor:
    slopes = call.graph.reshape(weight, (weight.size, *[1] * (input.rank - 2)))
    return call.add(Op.PRELU, [input, slopes])


@translates("dropout dropoutNd alpha_dropout feature_alpha_dropout feature_dropout")
def _dropout(call: Call, input: Tensor, p: float = 0.5, *_: Any, **__: Any) -> Tensor:
    return call.add(Op.MATH, [input], function="dropout", options={"rate": _exact(p)})


@translates("embedding")
def _embedding(call: Call, *given: Any, **named: Any) -> Tensor:
    return call.add(Op.OPAQUE, operands_in(*given, *named.values()))


@translates(" ".join(RECURRENT))
def _recurrent(call: Call, input: Tensor, state: Any, weights: Any, *flags: Any) -> list[Tensor]:
    if not isinstance(flags[-1], bool) or input.rank != 3:
        raise call.graph.unsupported("packed sequences differ in length")
    multiplies = prod(input.dims[:2]) * sum(each.size for each in weights if each.rank == 2)
    steps = call.add(
        Op.OPAQUE, operands_in(input, state, weights), multiplies=multiplies, takes_features=True
    )
    call.graph.label = "state"
    return [steps, *(call.graph.add(Op.OPAQUE, [steps], dims) for dims in call.results[1:])]


@translates("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell")
def _cell(call: Call, input: Tensor, state: Any, *weights: Any) -> list[Tensor]:
    multiplies = input.dims[0] * (weights[0].size + weights[1].size)
    made = call.add(Op.OPAQUE, operands_in(input, state, weights), multiplies=multiplies)
    return [made] * len(call.results)


@translates("scaled_dot_product_attention")
def _attention(
    call: Call, query: Tensor, key: Tensor, value: Tensor, attn_mask: Any = None,
    *_: Any, **__: Any,
) -> Tensor:  # fmt: skip
    return call.graph.attention(operands_in(query, key, value, attn_mask), call.dims)


@translates("multi_head_attention_forward")
def _multi_head_attention(
    call: Call, query: Tensor, key: Tensor, value: Tensor, width: int, heads: int,
    in_weight: Any, in_bias: Any, bias_k: Any, bias_v: Any, add_zero_attn: bool,
    *given: Any, **named: Any,
) -> list[Tensor]:  # fmt: skip
    if named.get("static_k") or named.get("static_v"):
        raise call.graph.unsupported()
    projections = (2 * query.size + key.size + value.size) * width
    keys = key.dims[0] + (bias_k is not None) + add_zero_attn
    operands = operands_in(query, key, value, in_weight, in_bias, bias_k, bias_v, given)
    operands += operands_in(*named.values())
    call.graph.label = "attention"
    out = call.add(
        Op.OPAQUE, operands, multiplies=projections + 2 * query.size * keys, takes_features=True
    )
    return [out, *(call.graph.add(Op.OPAQUE, [out], dims) for dims in call.results[1:])]
