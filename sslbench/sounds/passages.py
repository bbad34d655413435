"""Cutting a mono passage from anywhere in a sound file, as background needs: noise and babble."""

import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.sounds import audio
from sslbench.sounds.activity import frame_length
from sslbench.sounds.excerpts import sound_file

_TRIES = 8
_SILENT = 1e-4  # a passage of less power, against the file's loud moments, is passed over
_INAUDIBLE = 1e-6
_MARGIN_S = 0.03  # holds the resampler's edge


class FileVersion(NamedTuple):
    """A sound file. Its `digest` keeps what is cached true of its content."""

    path: str
    digest: bytes


class _Survey(NamedTuple):
    duration_s: float
    channel: int  # the loudest; a mean of spaced microphones would be comb-filtered
    power: float  # of that channel in its loud moments
    loud_s: float  # the time of one of them


def passage(version: FileVersion, draws: seeds.Draws, sample_rate: int, length: int) -> np.ndarray:
    """Mono float32 (length,), or all of a shorter file, from a place that is not silent.

    The file's loud moments have unit power, so a lull stays a lull.
    """
    survey = _survey(version)
    samples = max(1, int(survey.duration_s * sample_rate))
    length = min(length, samples)
    last = samples - length
    starts = [draws.integer(last + 1) for _ in range(_TRIES)]
    for start in [*starts, min(last, int(survey.loud_s * sample_rate))]:
        first, skip = divmod(start, sample_rate)
        seconds = range(first, math.ceil((start + length) / sample_rate))
        sound = np.concatenate([_second(version, sample_rate, n) for n in seconds])
        sound = sound[skip : skip + length]
        sound -= sound.mean()
        power = sound @ sound / len(sound)
        if power > _SILENT:
            return sound
    if power < _INAUDIBLE:
        raise UserError(
            f"{version.path}: next to nothing of the sound lies below {sample_rate / 2:g} Hz. "
            "Raise sample_rate, or remove the file."
        )
    return sound


@lru_cache(maxsize=4096)
def _survey(version: FileVersion) -> _Survey:
    file = sound_file(Path(version.path))
    frame = frame_length(file.rate)
    loud = frame * file.anchors[np.linspace(0, len(file.anchors) - 1, 8).astype(int)]
    powers = np.array([file.read(start, start + 10 * frame).var(axis=1) for start in loud.tolist()])
    channel = int(powers.sum(axis=0).argmax())
    loudest = int(loud[powers[:, channel].argmax()])
    power = float(powers[:, channel].mean())
    return _Survey(file.length / file.rate, channel, power, loudest / file.rate)


@lru_cache(maxsize=1024)
def _second(version: FileVersion, sample_rate: int, number: int) -> np.ndarray:
    """One second of the file at `sample_rate`. Its margins let it join the next without a seam."""
    file, survey = sound_file(Path(version.path)), _survey(version)
    step = file.rate // math.gcd(file.rate, sample_rate)  # the two rates' samples meet this often
    margin = step * math.ceil(_MARGIN_S * file.rate / step)
    lead = margin if number else 0
    sound = file.read(number * file.rate - lead, (number + 1) * file.rate + margin)[survey.channel]
    sound = audio.resample(sound, file.rate, sample_rate)[lead * sample_rate // file.rate :]
    return sound[:sample_rate] / np.float32(math.sqrt(survey.power))
