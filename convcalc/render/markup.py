"""Text and tables in Markdown and LaTeX, in which a user's words stay words."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from convcalc.render.text import printable

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, LaTeX would take these for its arguments
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "×": r"$\times$",
    "←": r"$\leftarrow$",
    "→": r"$\rightarrow$",
    "≤": r"$\le$",
    "≈": r"$\approx$",
    "−": "$-$",
    "·": r"$\cdot$",
    "⌊": r"$\lfloor$",
    "⌋": r"$\rfloor$",
    "⌈": r"$\lceil$",
    "⌉": r"$\rceil$",
    "²": "$^2$",
    "³": "$^3$",
    "…": r"\dots{}",
    "–": "--",
}
_LATEX_TABLE = str.maketrans(_LATEX)
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word is not emphasis; a colon and an at sign can start emoji and mentions.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#@&<>]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)")


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), printable(text))


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX_TABLE)


def markdown_table(titles: Sequence[str], rows: Iterable[Sequence[str]], texts: int) -> list[str]:
    """The first `texts` columns are set left, the others right."""
    rule = [":--" if at < texts else "--:" for at in range(len(titles))]
    body = ([markdown_text(cell) for cell in row] for row in rows)
    return [f"| {' | '.join(row)} |" for row in (titles, rule, *body)]


def latex_row(cells: Sequence[str]) -> str:
    return " & ".join(map(latex_text, cells)) + r" \\"
