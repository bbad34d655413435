"""Reading the CSV sheets that users type or save from a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sslbench.core.errors import UserError, refuse, suggest

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 100  # lines
_PLAIN = str.maketrans(dict.fromkeys("−‐‑‒–—", "-") | dict.fromkeys("\xa0\u2009\u202f", " "))
_DEGREES = re.compile(r"\s*(?:°|º|˚|deg(?:rees?|s)?)$", re.IGNORECASE)
_SECONDS = re.compile(r"\s*s(?:ec(?:onds?|s)?)?$", re.IGNORECASE)
_METRES = re.compile(r"(?<=[\d\s])m$")
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?\d{1,3}([., '’])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_LONGEST_NUMBER = 64  # characters


@dataclass(frozen=True)
class Row:
    """One row: its line in the file, and the trimmed text under each of the sheet's columns."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Sheet:
    """The rows below a header.

    Attributes
    ----------
    columns
        Those of the asked-for columns that the sheet has.
    ignored
        The header's other cells, as typed.
    decimal_mark
        What the sheet's own numbers show it to be; "" if they leave it open.
    """

    path: Path
    columns: tuple[str, ...]
    ignored: tuple[str, ...]
    rows: list[Row]
    decimal_mark: str

    def number(self, row: Row, column: str) -> float:
        """A cell as a finite number, which may carry the unit in its column's name.

        Raises
        ------
        ValueError
            With a sentence that names the line, the column and the text.
        """
        text = row.cells[column]
        if column.endswith("_s"):
            text = _SECONDS.sub("", text)
        elif column.endswith("_m"):
            text = _METRES.sub("", text)
        try:
            return parse_number(text, self.decimal_mark, degrees=column.endswith("_deg"))
        except ValueError as error:
            raise ValueError(f"line {row.line}, {column}: {error}") from None


class _Header(NamedTuple):
    line: int  # from 1
    delimiter: str
    cells: list[str]
    named: list[str]  # the column that each cell names; "" if none


def parse_number(text: str, decimal_mark: str = ".", *, degrees: bool = False) -> float:
    """Read a number as people write it: ``+30``, ``−30``, ``22,5`` and, with `degrees`, ``30°``.

    ``1,234`` and ``1.234`` are read only where their mark is `decimal_mark`, since it might
    otherwise set off thousands. Anything else raises ValueError.
    """
    plain = _DEGREES.sub("", text.strip()) if degrees else text
    plain = plain[: _LONGEST_NUMBER + 1].translate(_PLAIN).strip().removeprefix("'")
    plain = re.sub(r"^([+-]) +", r"\1", plain)
    if grouped := _GROUPED.fullmatch(plain):
        plain = plain.replace(grouped[1], "")
    elif (either := _EITHER_WAY.fullmatch(plain)) and either[1] != (decimal_mark or "."):
        whole, part = plain.split(either[1])
        raise ValueError(
            f"found {text!r}, which may mean {whole}.{part} or {whole}{part}. "
            f"Write {whole}{either[1]}{part}0 for the first or {whole}{part} for the second."
        )
    if len(plain) <= _LONGEST_NUMBER and _NUMBER.fullmatch(plain):
        value = float(plain.replace(",", "."))
        if math.isfinite(value):
            return value
    raise ValueError(f"found {repr(text[:80]) if text else 'an empty cell'}; expected a number.")


def read_sheet(
    path: str | Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> Sheet:
    """Read a UTF-8 sheet whose header is the first line that names every `required` column.

    Names match whatever their case, spaces and punctuation: "Azimuth (deg)" is ``azimuth_deg``.
    The header also settles the delimiter. Empty rows and repeats of the header are passed over.

    Parameters
    ----------
    aliases
        Other names that a column may go by, such as ``{"filename": "file"}``. They count
        only where the column's own name is absent.
    """
    path = Path(path)
    lines = io.StringIO(_text(path), newline="").readlines()
    columns = (*required, *optional)
    top, delimiter, header, named = _find_header(path, lines, required, columns, aliases or {})
    problems = [
        f"line {top}: {named.count(name)} columns are named {name}; keep one."
        for name in columns
        if named.count(name) > 1
    ]
    places = {name: place for place, name in enumerate(named) if name}
    records, line = [], top + 1
    reader = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for raw in reader:
            cells = [_trim(cell) for cell in raw]
            if any(cells) and cells != header:
                records.append((line, cells))
            line = top + 1 + reader.line_num
    except csv.Error as error:
        problems.append(f"line {line}: {error}. Check that its quotation marks are paired.")
    shortest = min((len(cells) for _, cells in records), default=0)
    rows, usual = [], max(len(header), shortest)
    for line, cells in records:
        # An unquoted 22,5 shifts the cells after it, even if only an empty one drops off the end.
        shifted = len(cells) > usual and re.search(r"\d,\d+,", delimiter.join(cells))
        if any(cells[len(header) :]) or (shifted and delimiter == ","):
            problems.append(
                f"line {line}: found {len(cells)} cells under a header of {len(header)}. "
                f"Put quotes round any text or number that holds {delimiter!r}."
            )
        cells += [""] * (len(header) - len(cells))
        rows.append(Row(line, {name: cells[place] for name, place in places.items()}))
    refuse(f"{path} cannot be read", problems)
    if not rows:
        raise UserError(f"{path} has a header on line {top} but no rows below it.")
    ignored = tuple(cell for cell, name in zip(header, named, strict=True) if cell and not name)
    return Sheet(path, tuple(places), ignored, rows, _decimal_mark(rows))


def _text(path: Path) -> str:
    if not path.is_file():
        raise UserError(f"{path}: no such file. Expected a CSV sheet.")
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: this is not UTF-8 text. Save the sheet as 'CSV UTF-8'."
        ) from None


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold().replace("°", "deg")))


def _trim(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b")


def _find_header(
    path: Path,
    lines: list[str],
    required: Sequence[str],
    columns: Sequence[str],
    aliases: Mapping[str, str],
) -> _Header:
    names = {_key(name): name for name in columns}
    tried = []
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        for delimiter in _DELIMITERS:
            start = [line[: csv.field_size_limit()]]
            raw = next(csv.reader(start, delimiter=delimiter, skipinitialspace=True), [])
            cells = [_trim(cell) for cell in raw]
            exact = {names.get(_key(cell)) for cell in cells}
            known = {
                _key(alias): name for alias, name in aliases.items() if name in {*columns} - exact
            }
            known |= names
            header = _Header(number, delimiter, cells, [known.get(_key(c), "") for c in cells])
            if set(required) <= set(header.named):
                return header
            if any(cells):
                tried.append(header)
    wanted = f"Expected a header that names the columns {', '.join(required)}"
    if not tried:
        raise UserError(f"{path} is empty. {wanted}.")
    nearest = max(tried, key=lambda each: (len({*required} & {*each.named}), len(each.cells)))
    missing, shown = [name for name in required if name not in nearest.named], nearest.cells[:20]
    hints = "".join(suggest(cell.lower(), missing) for cell in shown)
    raise UserError(
        f"{path} has no column {' or '.join(missing)}: line {nearest.line} holds "
        f"{', '.join(repr(cell[:40]) for cell in shown)}. {wanted}, parted by commas, "
        f"semicolons or tabs.{hints}"
    )


def _decimal_mark(rows: list[Row]) -> str:
    marks = set()
    for row in rows:
        for cell in row.cells.values():
            plain = cell.translate(_PLAIN).rstrip("° m")
            short = len(plain) <= _LONGEST_NUMBER
            if short and _NUMBER.fullmatch(plain) and not _EITHER_WAY.fullmatch(plain):
                marks |= {*plain} & {".", ","}
    return marks.pop() if len(marks) == 1 else ""
