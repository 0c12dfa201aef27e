"""Tables and small charts, as text for terminals and as passive HTML for the notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

ACCENT = "#4c7bf3"
_GOOD, _BAD = "#1a9a57", "#e0443e"
_FIRST_ROWS, _NOTABLE_ROWS, _LAST_ROWS = 50, 50, 150


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    # Of a long table, these rows are shown besides its start and its end.
    notable: Sequence[int] = ()


def _gap(table: Table, count: int) -> list[str]:
    return [f"({count:,} more)", *[""] * (len(table.headers) - 1)]


class View(NamedTuple):
    """What a result shows. `ok` colours the title; `figure` is HTML with no text form."""

    title: str
    ok: bool | None = None
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    figure: str = ""


def show(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, (float, complex)):
        return f"{value:.5g}"
    if isinstance(value, list):
        return ", ".join(map(show, value))
    return str(value)


def _cells(table: Table) -> list[list[str]]:
    places = range(len(table.rows))
    shown = {*places[:_FIRST_ROWS], *table.notable[:_NOTABLE_ROWS], *places[-_LAST_ROWS:]}
    rows, expected = [], 0
    for place in sorted(shown):
        if place > expected:
            rows.append(_gap(table, place - expected))
        rows.append(list(map(show, table.rows[place])))
        expected = place + 1
    return rows


def _text_table(table: Table) -> Iterable[str]:
    rows = [list(table.headers), *_cells(table)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _html_table(table: Table) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells)
            + "</tr>"
        )

    body = "".join(row("td", cells) for cells in _cells(table))
    head = row("th", table.headers)
    return f'<table style="margin:6px 0"><thead>{head}</thead><tbody>{body}</tbody></table>'


class Displayed:
    """Gives a result its printed and its notebook form, from one `_view`."""

    def _view(self) -> View:
        raise NotImplementedError

    def __repr__(self) -> str:
        view = self._view()
        lines = [view.title, *(f"  {note}" for note in view.notes)]
        for table in view.tables:
            lines += _text_table(table) if table.rows else ()
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        view = self._view()
        colour = "inherit" if view.ok is None else _GOOD if view.ok else _BAD
        parts = [f'<div style="font-weight:600;color:{colour}">{escape(view.title)}</div>']
        parts += (f"<div>{escape(note)}</div>" for note in view.notes)
        parts += (_html_table(table) for table in view.tables if table.rows)
        return f"<div>{''.join(parts)}{view.figure}</div>"


def svg(width: int, height: int, label: str, shapes: Iterable[str]) -> str:
    return (
        f'<svg viewBox="0 0 {width} {height}" width="{width}" style="max-width:100%" role="img" '
        f'aria-label="{escape(label)}" font-size="11" fill="currentColor">{"".join(shapes)}</svg>'
    )


def bar(x: float, y: float, width: float, height: float, tip: str, colour: str = ACCENT) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}">'
        f"<title>{escape(tip)}</title></rect>"
    )


def text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(content)}</text>'
