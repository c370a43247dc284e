"""The least that a click, PyYAML and rich program does: import them and print eight rows."""

import click  # noqa: F401
import yaml  # noqa: F401
from rich.console import Console
from rich.table import Table

table = Table("Layer", "Type", "Output", "Params")
for row in range(8):
    table.add_row(f"layer{row}", "conv", "28x28x6", "156")
Console().print(table)
