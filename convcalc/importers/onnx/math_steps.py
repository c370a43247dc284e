"""ONNX's arithmetic: on each value, and over dimensions."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from convcalc.importers.activations import FUNCTIONS
from convcalc.importers.graph import Measured, Op, Stored, Tensor
from convcalc.importers.onnx.steps import Step, folded, spread, translates
from convcalc.importers.onnx.wire import FLOAT_TYPES

_OUR_NAMES = {
    **{"Sum": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide", "Mean": "average"},
    **{"Max": "maximum", "Min": "minimum", "LeakyRelu": "leaky_relu", "Exp": "exponential"},
    **{"Swish": "silu", "LogSoftmax": "log_softmax"},
}
_ON_LISTS: dict[str, Callable[..., Any]] = {"prod": math.prod, "sum": sum, "max": max, "min": min}
_BOOLEAN = 9


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):  # towards zero
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a / b


# For the arithmetic that exporters do on shapes.
_ON_NUMBERS: dict[str, Callable[..., Any]] = FUNCTIONS | {
    "divide": _divide,
    "maximum": lambda *values: max(values),
    "minimum": lambda *values: min(values),
    "add": lambda *values: sum(values),
    "mod": operator.mod,
    "floor": lambda x: float(math.floor(x)),
    "ceil": lambda x: float(math.ceil(x)),
    "round": lambda x: float(round(x)),
    "reciprocal": lambda x: 1 / x,
    "equal": operator.eq,
    "less": operator.lt,
    "greater": operator.gt,
    "lessorequal": operator.le,
    "greaterorequal": operator.ge,
    "not": operator.not_,
    "and": operator.and_,
    "or": operator.or_,
    "where": lambda condition, a, b: a if condition else b,
}


def _is_housekeeping(function: str, operands: list[Tensor]) -> bool:
    """The exported `expand` looks for -1 among its sizes, and replaces it."""
    return function == "where" or (function == "equal" and -1 in (operands[1].values or ()))


def _math(step: Step, function: str, operands: list[Tensor]) -> Tensor:
    step.graph.label = function
    dims = step.broadcast(each.dims for each in operands)
    result = step.graph.add(Op.MATH, operands, dims, function=function)
    if function not in _ON_NUMBERS:
        return result
    if function != "multiply" and not _is_housekeeping(function, operands):
        values = (value for each in operands for value in each.values or ())
        step.graph.decisive += [value for value in values if isinstance(value, Measured)]
    return folded(
        result, operands, lambda: map(_ON_NUMBERS[function], *(spread(x, dims) for x in operands))
    )


@translates(
    "Relu LeakyRelu Elu Selu Celu Gelu Mish Swish Sigmoid Tanh Softplus Softsign HardSigmoid "
    "HardSwish ThresholdedRelu Shrink Exp Log Neg Abs Sqrt Erf Reciprocal Sign Floor Ceil Round "
    "Sin Cos Tan Asin Acos Atan Sinh Cosh IsNaN IsInf Not LpNormalization "
    "Add Sum Sub Mul Div Mean Max Min Pow Mod Equal Less Greater LessOrEqual GreaterOrEqual "
    "And Or Xor Where MeanVarianceNormalization"
)
def _elementwise(step: Step) -> Tensor:
    operands = step.operands
    if step.get("broadcast") and "axis" in step.attributes:  # before opset 7
        trailing = operands[0].rank - step.get("axis") - operands[1].rank
        operands[1] = step.graph.reshape(operands[1], (*operands[1].dims, *[1] * trailing))
    return _math(step, _OUR_NAMES.get(step.type, step.type.lower()), operands)


@translates("Clip")
def _clip(step: Step) -> Tensor:
    low = step.optional(1) or Tensor((), values=[step.get("min", -math.inf)])
    high = step.optional(2) or Tensor((), values=[step.get("max", math.inf)])
    return _math(step, "clip", [step[0], low, high])


@translates("Dropout")
def _dropout(step: Step) -> list[Tensor]:
    return [_math(step, "dropout", [step[0]])] * 2


@translates("Identity CastLike QuantizeLinear")
def _same(step: Step) -> Tensor:
    return step[0]


@translates("DequantizeLinear")
def _dequantised(step: Step) -> Tensor:
    x = step[0]
    return x if x.traced or x.stored else Tensor(x.dims, stored=[Stored("", x.size)])


@translates("DynamicQuantizeLinear")
def _quantised(step: Step) -> list[Tensor]:
    return [step[0], Tensor(()), Tensor(())]


@translates("Cast")
def _cast(step: Step) -> Tensor:
    x, to = step[0], step.get("to")
    if x.values is None:
        return x

    def cast(value: Any) -> Any:
        if to == _BOOLEAN or to in FLOAT_TYPES:
            return bool(value) if to == _BOOLEAN else float(value)
        return value if isinstance(value, int) else int(value)  # a `Measured` stays one

    return folded(Tensor(x.dims, stored=x.stored), [x], lambda: map(cast, x.values or ()))


@translates("Softmax LogSoftmax")
def _softmax(step: Step) -> Tensor:
    x = step[0]
    axis = step.get("axis", -1 if step.opset >= 13 else 1) % x.rank
    dims = [axis] if step.opset >= 13 else list(range(axis, x.rank))
    kind = _OUR_NAMES.get(step.type, "softmax")
    return step.graph.add(Op.SOFTMAX, [x], x.dims, kind=kind, dims=dims)


@translates(
    "ReduceMean ReduceSum ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSum "
    "ReduceLogSumExp ReduceSumSquare ArgMax ArgMin"
)
def _reduce(step: Step) -> Tensor:
    x, how = step[0], step.type.removeprefix("Reduce").lower()
    axes = [step.get("axis", 0)] if how.startswith("arg") else step.numbers("axes", 1)
    if not x.rank or (not axes and step.get("noop_with_empty_axes")):
        return x
    step.graph.label = how
    result = step.graph.reduce(x, how, axes)
    if not step.get("keepdims", 1):
        gone = {axis % x.rank for axis in axes or range(x.rank)}
        result = step.graph.reshape(result, [n for d, n in enumerate(x.dims) if d not in gone])
    if how in _ON_LISTS and result.size == 1 and x.values:
        result.values = [_ON_LISTS[how](x.values)]
    return result
