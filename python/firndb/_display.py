"""The first rows of a result, as text and as HTML."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

ROWS_SHOWN = 20
_CELL_CHARACTERS = 60


@dataclass(frozen=True)
class Preview:
    names: Sequence[str]
    types: Sequence[str]
    rows: Sequence[Sequence[object]]
    """One more than is shown, if there are more."""

    def text(self) -> str:
        lines = [[_cell(value) for value in row] for row in (self.names, self.types, *self.rows[:ROWS_SHOWN])]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(2, ["-" * width for width in widths])
        aligns = [str.rjust if kind in ("INT", "NUMBER", "FLOAT") else str.ljust for kind in self.types]
        padded = (zip(aligns, line, widths, strict=True) for line in lines)
        table = ("  ".join(align(cell, width) for align, cell, width in line).rstrip() for line in padded)
        return "\n".join([*table, self._footer()])

    def html(self) -> str:
        def row(tag: str, values: Sequence[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(_cell(value))}</{tag}>" for value in values) + "</tr>"

        head = row("th", self.names) + row("td", self.types)
        body = "".join(row("td", values) for values in self.rows[:ROWS_SHOWN])
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><small>{self._footer()}</small>"

    def _footer(self) -> str:
        if len(self.rows) > ROWS_SHOWN:
            return f"(the first {ROWS_SHOWN} rows)"
        return "(1 row)" if len(self.rows) == 1 else f"({len(self.rows)} rows)"


def _cell(value: object) -> str:
    text = "NULL" if value is None else value.hex().upper() if isinstance(value, bytes) else str(value)
    if len(text) > _CELL_CHARACTERS:
        text = text[: _CELL_CHARACTERS - 1] + "…"
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
