"""Tables as text, Markdown, CSV and LaTeX. Whatever a cell holds stays text in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

Format = Literal["text", "markdown", "csv", "latex"]
FORMATS: tuple[Format, ...] = get_args(Format)

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a line's end, LaTeX would read [ and * as its options
        "]": "{]}",
        "*": "{*}",
        "°": r"\textdegree{}",
        "±": r"$\pm$",
        "≤": r"$\le$",
        "−": "$-$",
        "–": "--",
    }
)
_FORMULA = re.compile(r"'*\s*[-=+@]")  # with any apostrophes before it, so that escaping is undone
_NUMBER = re.compile(r"[-+−]?\d.*|[-–]?")


def plain(text: str) -> str:
    """`text` on one line, with nothing that steers a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def escape(text: str, format: Format) -> str:
    """`text` in a form that shows as itself in `format`."""
    if format == "csv":  # a spreadsheet runs a cell that begins as a formula does
        return "'" + text if _FORMULA.match(text) else text
    if format == "markdown":
        return re.sub(r"[\\`*_<>|&~$]|\](?=[(\[:])", r"\\\g<0>", plain(text))
    return plain(text).translate(_LATEX) if format == "latex" else plain(text)


def unescape(cell: str) -> str:
    """The text of a CSV cell, without the apostrophe that keeps it from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def render(headers: Sequence[str], rows: Iterable[Sequence[Any]], format: Format = "text") -> str:
    """Lay out a table, with no newline at its end.

    Cells are text, numbers or None. CSV keeps every digit of a number, and marks *text* such as
    "-3" with an apostrophe, so give it numbers as numbers. Elsewhere floats show four digits, and
    columns of figures are aligned to the right.
    """
    if format == "csv":
        sheet = io.StringIO()
        writer = csv.writer(sheet, lineterminator="\n")
        for table in ([headers], rows):
            writer.writerows(
                [escape(cell, "csv") if isinstance(cell, str) else cell for cell in row]
                for row in table
            )
        return sheet.getvalue().removesuffix("\n")

    from tabulate import tabulate

    cells = [[_text(cell) for cell in row] for row in rows]
    columns = zip(*cells, strict=True)
    sides = ["right" if all(map(_NUMBER.fullmatch, column)) else "left" for column in columns]
    return tabulate(
        [[escape(cell, format) for cell in row] for row in cells],
        [escape(header, format) for header in headers],
        tablefmt={"text": "simple", "markdown": "pipe", "latex": "latex_raw"}[format],
        disable_numparse=True,
        colalign=sides or None,
    )


def _text(cell: Any) -> str:
    if cell is None:
        return "–"
    return f"{cell:.4g}" if isinstance(cell, float) and abs(cell) < 1e3 else str(cell)
