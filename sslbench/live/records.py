"""Answers as JSON lines and CSV, on standard output and in a log file."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from sslbench.core import angles, outputs
from sslbench.core.errors import UserError
from sslbench.models.windows import Estimate

Format = Literal["json", "csv"]
Sink = Callable[[Estimate], None]

COLUMNS = ("time_s", "azimuth_deg", "confidence", "level_db", "elevation_deg")
_SUFFIXES: dict[str, Format] = {".csv": "csv", ".jsonl": "json", ".ndjson": "json", ".log": "json"}


def record(estimate: Estimate) -> dict[str, float | None]:
    """The values of `COLUMNS`; None where there is none."""
    azimuth, confidence, level = estimate.azimuth_deg, estimate.confidence, estimate.level_db
    elevation = estimate.elevation_deg
    return {
        "time_s": estimate.time_s,
        "azimuth_deg": None if azimuth is None else float(angles.wrap(round(azimuth, 2))) + 0.0,
        "confidence": None if confidence is None else round(confidence, 4),
        "level_db": round(level, 2) if math.isfinite(level) else None,
        "elevation_deg": None if elevation is None else round(elevation, 2) + 0.0,
    }


def writer(write: Callable[[str], object], format: Format) -> Sink:
    """A function that gives `write` one line for each estimate, after any header."""
    header = [",".join(COLUMNS)] if format == "csv" else []

    def put(estimate: Estimate) -> None:
        values = record(estimate)
        if header:
            write(header.pop())
        cells = ("" if value is None else str(value) for value in values.values())
        write(",".join(cells) if format == "csv" else json.dumps(values))

    return put


def check_log(path: str | Path) -> None:
    """Refuse a log that exists already, or whose name asks for no known format."""
    outputs.check_file(Path(path))
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise UserError(f"-o {path}: expected a name ending in .csv, or .jsonl for JSON lines.")


@contextmanager
def open_log(path: Path, suffix: str) -> Iterator[Sink]:
    """A new file in the format of `suffix`. It gets each line at once, so it is always whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", buffering=1, encoding="utf-8", newline="") as file:
        try:
            yield writer(lambda line: file.write(line + "\n"), _SUFFIXES[suffix.lower()])
        finally:
            if file.tell() == 0:  # or it would stand in the way of the next try
                file.close()
                path.unlink()
