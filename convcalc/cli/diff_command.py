from __future__ import annotations

import sys
from typing import Any

import click

from convcalc.checks.diff import compare
from convcalc.cli import common, status
from convcalc.network import Network
from convcalc.render import difference as render
from convcalc.render.terminal import Terminal
from convcalc.spec.build import build
from convcalc.spec.model import Overrides
from convcalc.targets import is_callable, is_model


def _network(target: str, overrides: Overrides) -> Network:
    network = build(common.parse_words([target], overrides))
    common.stop_on_errors(network)
    network.remarks = [remark for remark in network.remarks if "`expect`" not in remark]
    return network


def _fed_like(other: Network, overrides: Overrides) -> Overrides:
    """A PyTorch module has no input shape of its own, so it takes that of the other side."""
    shapes = [each.shape._replace(channels_first=False) for each in other.inputs]
    layout = ("", "lc", "hwc", "dhwc")[max(len(shape.size) for shape in shapes)]
    return overrides._replace(input=[str(shape) for shape in shapes], layout=layout or None)


@click.command("diff", short_help="Compare two networks by their structure.")
@click.argument("before", metavar="A", shell_complete=common.complete_network)
@click.argument("after", metavar="B", shell_complete=common.complete_network)
@common.format_option("text", "markdown", "json")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if the networks differ.")
@common.override_options("input", "set", "layout", "no_bias", "dtype")
def command(before: str, after: str, form: str, exit_code: bool, **options: Any) -> None:
    """Show the layers that B adds to, removes from or changes in A, and the change in each total.

    Layers are matched by what they compute, not by their names. Options apply to both sides.

    \b
    Examples:
      convcalc diff lenet lenet_1998
      convcalc diff resnet50 torchvision.models:resnet50 --exit-code
    """
    overrides = Overrides(**options)
    networks: dict[str, Network] = {}
    for target in sorted({before, after}, key=is_callable):
        own = overrides._replace(set=()) if is_model(target) else overrides
        if is_callable(target) and networks and not overrides.input:
            own = _fed_like(next(iter(networks.values())), own)
        networks[target] = _network(target, own)
    # Exporters drop dropout, so only two specs can be told apart by it.
    with_dropout = not (is_model(before) or is_model(after))
    difference = compare(networks[before], networks[after], with_dropout)
    terminal = Terminal()
    if form == "json":
        common.print_json(render.record(difference))
    elif form == "markdown":
        terminal.write_document(render.markdown(difference))
    else:
        terminal.print(render.text(difference, terminal.width))
    sys.exit(status.FAILED if exit_code and difference.exists else 0)
