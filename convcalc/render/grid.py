"""Columns of text, measured once. rich's own table is some twenty times slower on long ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat

from convcalc.render.text import Line, width_of, wrapped

GAP = 2


class Column:
    def __init__(
        self, title: str, cells: list[str], total: str = "", *, right: bool = False, style: str = ""
    ) -> None:
        self.title = title
        self.cells = cells
        self.total = total
        self.right = right
        self.style = style
        self.words: Sequence[Sequence[str]] = ()  # if given, where each cell may wrap
        self.gap = GAP  # before it
        texts = {title, total, *cells}
        self._is_narrow = width_of(joined := "".join(texts)) == len(joined)
        self.width = max(map(len if self._is_narrow else width_of, texts))

    def narrow(self, excess: int, least: int) -> None:
        """Give up to `excess` cells of width, but keep `least`."""
        self.width = max(self.width - max(excess, 0), min(least, self.width))

    def padded(self, texts: Sequence[str]) -> list[str]:
        pad = str.rjust if self.right else str.ljust
        if self._is_narrow:
            return list(map(pad, texts, repeat(self.width)))
        return [pad(text, self.width + len(text) - width_of(text)) for text in texts]


def width_needed(columns: Sequence[Column]) -> int:
    return sum(column.gap + column.width for column in columns) - columns[0].gap


def _padded_rows(
    columns: Sequence[Column], cells: Sequence[Sequence[str]]
) -> Iterator[Sequence[str]]:
    padded = [column.padded(texts) for column, texts in zip(columns, cells)]
    for at, column in enumerate(columns[1:], 1):
        gap = " " * column.gap
        padded[at] = [gap + text for text in padded[at]]
    return zip(*padded)


def _one_line(columns: Sequence[Column], cells: Sequence[str], style: str | None = None) -> Line:
    (texts,) = _padded_rows(columns, [[cell] for cell in cells])
    return [
        (text, column.style if style is None else style) for text, column in zip(texts, columns)
    ]


def _broken_row(columns: Sequence[Column], at: int) -> list[Line]:
    """A row with a cell that is wider than its column: a first cell gets a line to itself."""
    cells = [
        wrapped(column.words[at], column.width) if column.words else [column.cells[at]]
        for column in columns
    ]
    lines: list[Line] = []
    if width_of(cells[0][0]) > columns[0].width:
        lines.append([(cells[0].pop(), columns[0].style)])
    # A word that sticks out would push the numbers aside, so they go beside one that fits.
    for column, texts in zip(columns, cells):
        if column.words and width_of(texts[0]) > column.width:
            texts.insert(0, "")
    for depth in range(max(map(len, cells))):
        lines.append(
            _one_line(columns, [each[depth] if depth < len(each) else "" for each in cells])
        )
    return lines


def grid(columns: Sequence[Column]) -> list[Line]:
    rule: Line = [("─" * width_needed(columns), "dim")]
    lines = [_one_line(columns, [column.title for column in columns], "bold"), rule]
    styles = [column.style for column in columns]
    too_wide = {
        at
        for column in columns
        if any(width_of(text) > column.width for text in set(column.cells))
        for at, text in enumerate(column.cells)
        if width_of(text) > column.width
    }
    for at, texts in enumerate(_padded_rows(columns, [column.cells for column in columns])):
        if at in too_wide:
            lines += _broken_row(columns, at)
        else:
            lines.append(list(zip(texts, styles)))
    if any(column.total for column in columns):
        lines += [rule, _one_line(columns, [column.total for column in columns], "bold")]
    return lines
