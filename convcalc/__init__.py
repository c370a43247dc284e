"""Exact shapes, receptive fields, parameters and multiplies of convolutional networks."""

from convcalc.api import Analysis, load, loads
from convcalc.diagnostics import Diagnostic, SpecError

__all__ = ["Analysis", "Diagnostic", "SpecError", "load", "loads"]
