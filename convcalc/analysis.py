"""A network with its findings: expectations judged, wrong answers traced, warnings sought."""

from __future__ import annotations

from convcalc.checks.expectations import verdicts
from convcalc.checks.rules import warnings
from convcalc.network import Network
from convcalc.phrases import listed
from convcalc.spec.build import build
from convcalc.spec.model import Spec


def analyse(spec: Spec) -> Network:
    """Never raises: what cannot be worked out is in the network's `errors`."""
    network = build(spec)
    if network.has_unchecked_answers:
        why = listed(spec.changed_by)
        network.remarks.append(
            f"The spec's own `expect` entries are not checked, because of {why}."
        )
    judged = verdicts(network)
    network.confirmed = [each.confirmation() for each in judged if each.holds]
    if len(network.confirmed) < len(judged):
        from convcalc.homework.mistakes import diagnose

        network.findings = diagnose(network, judged)
    if not network.errors:
        network.findings += sorted(warnings(network), key=lambda each: (each.line, each.column))
    return network
