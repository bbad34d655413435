"""Frame labels and predictions as the DCASE challenge keeps them: a CSV file for each clip.

A file has no header, and a row for each active source in each frame: frame, class, source, azimuth
and elevation. Azimuth is counted as it is here. There is one class, 0.
"""

from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from sslbench.errors import UserError
from sslbench.files import write_text
from sslbench.scoring.predictions import gather_frames, refuse_some
from sslbench.scoring.tallies import Columns
from sslbench.sheets import parse_number

FRAME_S = 0.1


def write_dcase(folder: Path, clip_ids: np.ndarray, frame_azimuth_deg: np.ndarray) -> None:
    """Write directions (clip, frame, source), with NaN for none. Elevation is written as 0."""
    for clip_id, table in zip(clip_ids.tolist(), frame_azimuth_deg, strict=True):
        rows = (
            f"{frame},0,{source},{float(table[frame, source])},0\n"
            for frame, source in np.argwhere(np.isfinite(table))
        )
        write_text(folder / f"{quote(clip_id, safe='')}.csv", "".join(rows))


def read_dcase(folder: Path, labels: Columns) -> Columns:
    """Read a file for each clip of `labels` as predictions. An empty file means no source.

    Rows may lack the source, as before 2020, or end with a distance, as since 2024.
    """
    ids: list[str] = []
    where, problems = [], []
    rows: list[tuple[float, float]] = []
    for path in sorted(folder.glob("[!.]*.csv")):
        ids.append(unquote(path.stem))
        where.append(path.name)
        rows.append((0, np.nan))
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        for number, line in enumerate(lines, 1):
            if line.strip(", \t"):
                try:
                    rows.append(_row(line))
                except ValueError as error:
                    problems.append(f"{path.name}, line {number}: {error}")
                    continue
                ids.append(ids[-1])
                where.append(f"{path.name}, line {number}")
    refuse_some(f"{folder} cannot be read as DCASE files", problems)
    frame, azimuth = np.reshape(rows, (-1, 2)).T
    try:
        return gather_frames(labels, ids, frame, azimuth, where)
    except UserError as error:
        raise UserError(f"{folder}: {error}") from None


def _row(line: str) -> tuple[float, float]:
    expected = "expected frame,class,source,azimuth,elevation with angles in degrees."
    cells = line.split(",")
    if not 4 <= len(cells) <= 6:
        raise ValueError(f"found {len(cells)} values; {expected}")
    values = [parse_number(cell) for cell in cells]
    if len(values) == 6 and any(x % 1 for x in values[3:5]) and max(map(abs, values[3:])) <= 1.5:
        raise ValueError(f"these look like x, y and z; {expected}")
    return values[0], values[2 if len(values) == 4 else 3]
