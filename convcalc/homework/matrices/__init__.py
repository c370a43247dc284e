"""One layer applied to small matrices, in exact fractions."""

from convcalc.homework.matrices.application import Application, Request, apply
from convcalc.homework.matrices.arrays import Array, Number

__all__ = ["Application", "Array", "Number", "Request", "apply"]
