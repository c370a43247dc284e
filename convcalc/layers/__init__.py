"""The kinds of layer, a family to a file. Importing a family registers its kinds."""

from convcalc.layers import (  # noqa: F401
    convolution,
    dense,
    joins,
    normalisation,
    pointwise,
    pooling,
    reshaping,
    resizing,
    wavelets,
)
from convcalc.layers.kind import KINDS, Kind, Outcome
from convcalc.layers.operation import Operation

__all__ = ["KINDS", "Kind", "Operation", "Outcome"]
