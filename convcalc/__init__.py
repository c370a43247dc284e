"""Exact shapes, receptive fields, parameters and multiplies of convolutional networks."""

from convcalc.api import Analysis, from_torch, load, loads
from convcalc.diagnostics import Diagnostic, SpecError

__all__ = ["Analysis", "Diagnostic", "SpecError", "from_torch", "load", "loads"]
