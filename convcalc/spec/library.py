"""The bundled specs."""

from __future__ import annotations

import os

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
# A wheel carries them inside the package; in a clone they lie beside it.
_FOLDERS = (os.path.join(_PACKAGE, "specs"), os.path.join(os.path.dirname(_PACKAGE), "specs"))


def bundled() -> dict[str, str]:
    """The path of each, by its bare name."""
    folder = next(filter(os.path.isdir, _FOLDERS))
    files = sorted(name for name in os.listdir(folder) if name.endswith(".yaml"))
    return {name.removesuffix(".yaml"): os.path.join(folder, name) for name in files}
