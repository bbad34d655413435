"""Impulse responses from SOFA files (AES69), with directions as the listener's head meets them."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from sslbench.acoustics.filters import wrapped_taps
from sslbench.core import angles
from sslbench.core.errors import UserError

_MAX_VALUES = 2**29
_MAX_DELAY = 2**16  # samples
_DELAY_MARGIN = 16  # samples kept round a response for the ringing of a fractional delay


@dataclass(frozen=True)
class Measurements:
    """The responses of one file.

    Attributes
    ----------
    responses : (measurement, channel, tap) float32
        `Data.Delay` is worked in, less the part that all share.
    directions : (measurement, 3)
        Unit vectors to the source; x is where the head looks.
    distance_m : (measurement,)
        NaN where the file gives a direction with a radius of 0.
    receivers_m : (channel, 3)
        As declared. Many files put the left ear on the right, so the audio decides.
    corrections
        What was done that release 0.1.0 did not do, so that identities can tell the two apart.
    """

    responses: np.ndarray
    sample_rate: float
    directions: np.ndarray
    distance_m: np.ndarray
    receivers_m: np.ndarray
    attributes: dict[str, str]
    corrections: list[str]


def read_sofa(path: str | Path) -> Measurements:
    """Read any convention that stores impulse responses (HRIR, BRIR, SRIR), of any version."""
    if not Path(path).is_file():
        raise UserError(f"{path}: no such file. Expected a SOFA file.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            return _read(file)
    except (OSError, KeyError, ValueError) as error:
        raise UserError(f"{path} cannot be read as a SOFA file: {error}") from error


def _read(file: h5py.File) -> Measurements:
    if "Data.IR" not in file:
        found = _text(file.attrs.get("DataType", "unknown"))
        raise ValueError(f"its data type is {found}; expected impulse responses (Data.IR).")
    if file["Data.IR"].size > _MAX_VALUES:
        raise ValueError(f"it declares {file['Data.IR'].size:,} values; at most {_MAX_VALUES:,}.")
    responses, delays = _by_emitter(file)
    count, emitters = responses.shape[:2]
    responses = responses.reshape(count * emitters, *responses.shape[2:])
    if responses.size == 0 or not np.isfinite(responses).all() or not responses.any():
        raise ValueError("Data.IR is empty, silent or holds NaN.")
    rates = np.unique(file["Data.SamplingRate"][()])
    if len(rates) != 1 or not rates[0] > 0:
        raise ValueError(f"found sample rates {rates.tolist()}; expected one.")

    corrections = []
    early = wrapped_taps(responses, rates[0])
    if early:
        responses = np.roll(responses, early, axis=-1)
        corrections.append("unwrapped")

    offset = _vectors(file, "SourcePosition") - _vectors(file, "ListenerPosition")
    offset = np.broadcast_to(offset, (count, 3))[:, None]
    if emitters == 1 and offset.any() and _parts(file, "EmitterPosition", count).any():
        corrections.append("emitter")
    directions, distance_m = _directions(file, offset + _emitters(file, count, emitters))
    wanted = ("Author", "Organization", "License", "Title", "DatabaseName")
    return Measurements(
        responses=_delayed(responses, delays.reshape(responses.shape[:2])),
        sample_rate=float(rates[0]),
        directions=directions,
        distance_m=distance_m,
        receivers_m=_parts(file, "ReceiverPosition", count)[0],
        attributes={name: _text(file.attrs.get(name, "")) for name in wanted},
        corrections=corrections,
    )


def _emitters(file: h5py.File, count: int, emitters: int) -> np.ndarray:
    """From the source to its emitters, along the room's axes: (measurement, emitter, 3)."""
    on_source = _parts(file, "EmitterPosition", count)
    if not on_source.any():
        return np.zeros((count, emitters, 3))
    if on_source.shape[1] != emitters:
        raise ValueError(f"it places {on_source.shape[1]} emitters, and Data.IR has {emitters}.")
    return on_source @ _axes(file, "Source")


def _directions(file: h5py.File, offset_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors in the listener's frame, and distances, of (measurement, emitter, 3) offsets."""
    distance_m = np.linalg.norm(offset_m, axis=-1, keepdims=True)
    unknown = distance_m == 0
    source = file.get("SourcePosition")
    if source is not None and _text(source.attrs.get("Type", "")).lower() == "spherical":
        azimuth, elevation, radius = np.reshape(source[()], (-1, 3)).T
        bare = (radius == 0) & ((azimuth != 0) | (elevation != 0))  # a direction, and no place
        if np.any(bare[:, None, None] & ~unknown):
            raise ValueError(
                "SourcePosition has angles with a radius of 0, but the listener or the emitter "
                "is off the origin. Give the sources their distances."
            )
        bearing = angles.direction(azimuth, elevation)[:, None]
        offset_m = np.where(unknown & (radius == 0)[:, None, None], bearing, offset_m)
    local = (offset_m @ _axes(file, "Listener").transpose(0, 2, 1)).reshape(-1, 3)
    length = np.linalg.norm(local, axis=1, keepdims=True)
    all_blank = len(local) > 1 and unknown.all() and not np.ptp(local, axis=0).any()
    if all_blank or not np.all(length > 0):
        raise ValueError("a source has no position, or stands where the listener does.")
    return local / length, np.where(unknown.ravel(), np.nan, length.ravel())


def _by_emitter(file: h5py.File) -> tuple[np.ndarray, np.ndarray]:
    """Responses (measurement, emitter, channel, tap), and delays without the last axis."""
    responses = file["Data.IR"].astype(np.float32)[()]
    delays = np.asarray(file.get("Data.Delay", 0.0), dtype=np.float64)
    if responses.ndim == 3:
        return responses[:, None], np.broadcast_to(delays, responses.shape[:2])[:, None]
    if responses.ndim != 4:
        raise ValueError(f"Data.IR has {responses.ndim} dimensions; expected 3 or 4.")
    # The type FIRE has its emitters before the taps, and its successor FIR-E after them.
    old = _text(file.attrs.get("DataType", "")) == "FIRE"
    responses = responses.transpose((0, 2, 1, 3) if old else (0, 3, 1, 2))
    delays = np.atleast_3d(delays).transpose(0, 2, 1)
    return responses, np.broadcast_to(delays, responses.shape[:3])


def _delayed(responses: np.ndarray, delays: np.ndarray) -> np.ndarray:
    delays = delays - delays.min()
    if not delays.any():
        return responses
    if not delays.max() < _MAX_DELAY:
        raise ValueError(f"Data.Delay spans {delays.max():g} samples; at most {_MAX_DELAY}.")
    if np.any(delays % 1):
        delays = delays + _DELAY_MARGIN
    taps = responses.shape[-1] + int(delays.max()) + _DELAY_MARGIN
    turn = np.exp(-2j * np.pi * delays[..., None] * np.fft.rfftfreq(2 * taps))
    return np.fft.irfft(np.fft.rfft(responses, 2 * taps) * turn)[..., :taps].astype(np.float32)


def _axes(file: h5py.File, of: str) -> np.ndarray:
    """Rows front, left and up of the listener or source: (measurement or 1, 3, 3)."""
    front = _vectors(file, f"{of}View", (1, 0, 0))
    up = _vectors(file, f"{of}Up", (0, 0, 1), like=f"{of}View")
    left = np.cross(up, front)
    if not np.all(np.linalg.norm(left, axis=-1) > 0):
        raise ValueError(f"{of}View and {of}Up do not give an orientation.")
    axes = np.stack(np.broadcast_arrays(front, left, np.cross(front, left)), axis=1)
    return axes / np.linalg.norm(axes, axis=-1, keepdims=True)


def _vectors(
    file: h5py.File, name: str, default: tuple[int, int, int] = (0, 0, 0), like: str = ""
) -> np.ndarray:
    """A variable as cartesian rows. An up vector has its coordinate type from its view."""
    if name not in file:
        return np.array([default], dtype=np.float64)
    inherited = file[like].attrs.get("Type", "") if like in file else ""
    kind = file[name].attrs.get("Type", inherited)
    values = np.reshape(file[name][()], (-1, 3))
    # Writers often leave the cartesian default up vector beside a spherical view.
    return values if like and np.all(values == default) else _cartesian(values, kind)


def _parts(file: h5py.File, name: str, count: int) -> np.ndarray:
    """Positions of the receivers or emitters: (measurement, part, 3)."""
    if name not in file:
        return np.zeros((count, 1, 3))
    values = np.atleast_3d(file[name][()]).transpose(2, 0, 1)
    return np.broadcast_to(
        _cartesian(values, file[name].attrs.get("Type", "")), (count, *values.shape[1:])
    )


def _cartesian(values: np.ndarray, kind: object) -> np.ndarray:
    if _text(kind).lower() != "spherical":
        return values.astype(np.float64)
    return angles.direction(values[..., 0], values[..., 1]) * values[..., 2:]


def _text(value: object) -> str:
    raw = value.encode(errors="replace") if isinstance(value, str) else value
    return raw.decode(errors="replace").strip("\0 ") if isinstance(raw, bytes) else ""
