"""Models as networks. Each importer builds a `Network`, which is then read like any spec.

So a model and the spec that `convcalc import` writes for it cannot disagree.
"""

from __future__ import annotations

from convcalc.diagnostics import Problem, Source
from convcalc.network import Network
from convcalc.spec.build import parse_text, refused
from convcalc.spec.model import Overrides, Spec
from convcalc.spec.writer import write_spec


def as_spec(network: Network, label: str, overrides: Overrides) -> Spec:
    spec = parse_text(f"{label} (as imported)", write_spec(network, expect=False), overrides)
    spec.remarks = network.remarks
    return spec


def _read_model(target: str, overrides: Overrides) -> tuple[Network, Overrides]:
    """The network, and the overrides that reading it has not used up."""
    raise NotImplementedError


def parse_model(target: str, overrides: Overrides) -> Spec:
    try:
        network, remaining = _read_model(target, overrides)
    except Problem as problem:
        return refused(problem.at(Source(target).whole()), overrides)
    return as_spec(network, target, remaining)
