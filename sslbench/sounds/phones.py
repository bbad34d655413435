"""The speech sounds of a synthetic adult male voice, as settings of seven resonators.

The resonators are the glottal formant, F1 to F5, and a broad one for the highest frequencies.
"""

import numpy as np

_NEUTRAL_HZ = np.array([500.0, 1500, 2500, 3500, 4500])
_NEUTRAL_DB = np.array([0.0, -9, -14, -18, -27])
_OFF = -200.0
_SIGNS = np.array([1, 1, -1, 1, -1, 1, -1])  # neighbours of one sign would cancel between peaks


def _shape(
    formants_hz: tuple[float, ...],
    voiced_db: tuple[float, ...] = (_OFF,) * 7,
    noise_db: tuple[float, ...] = (_OFF,) * 7,
    damping: float = 1.0,
) -> np.ndarray:
    """(frequency, bandwidth, gain for pulses, gain for noise) by resonator."""
    frequencies = [160, *formants_hz, *(3500, 4600, 7200)[len(formants_hz) - 3 :]]
    bandwidths = [170, *(damping * np.array([90, 110, 160, 230, 380])), 3200]
    gains = _SIGNS * 10 ** (np.array([voiced_db, noise_db]) / 20)
    return np.array([frequencies, bandwidths, *gains])


def _vowel(f1: float, f2: float, f3: float, level_db: float = 0.0) -> np.ndarray:
    """Formants have the levels that a tube gives them: each is lifted by those near it."""

    def lifts_db(formants: np.ndarray) -> np.ndarray:
        distance = np.abs(1 - (formants[:, None] / formants) ** 2) + np.eye(5)
        return -20 * np.log10(distance).sum(axis=1)

    lift = lifts_db(np.array([f1, f2, f3, 3500, 4500])) - lifts_db(_NEUTRAL_HZ)
    levels = _NEUTRAL_DB + 0.7 * lift
    voiced = np.array([-6, *levels, levels[-1] - 14]) + level_db
    breath = np.array([_OFF, -22, -8, -2, 0, 3, 6]) + voiced - 13
    return _shape((f1, f2, f3), tuple(voiced), tuple(breath))


def _hiss(formants_hz: tuple[float, ...], *noise_db: float, voiced: bool = False) -> np.ndarray:
    murmur = (-11, -18, -36, -40, _OFF, _OFF, _OFF) if voiced else (_OFF,) * 7
    return _shape(formants_hz, murmur, (_OFF, *noise_db), damping=3.0)


def _nasal(f2: float) -> np.ndarray:
    return _shape((270, f2, 2500), (-4, -5, -27, -29, -37, -48, -60), damping=1.4)


_VOWELS = {
    "heed": _vowel(280, 2280, 2950),
    "hid": _vowel(400, 1980, 2560),
    "hay": _vowel(460, 2080, 2680),
    "head": _vowel(560, 1820, 2500),
    "had": _vowel(680, 1700, 2420),
    "hard": _vowel(730, 1120, 2460),
    "hud": _vowel(630, 1220, 2440),
    "hoard": _vowel(560, 860, 2420),
    "hoe": _vowel(470, 920, 2380),
    "hood": _vowel(440, 1060, 2280),
    "who": _vowel(320, 950, 2250),
    "heard": _vowel(480, 1350, 1720),
    "schwa": _vowel(500, 1480, 2480),
}
_CONTINUANTS = {
    "m": _nasal(1050),
    "n": _nasal(1550),
    "ng": _nasal(2050),
    "l": _vowel(360, 1080, 2750, -5),
    "r": _vowel(350, 1120, 1500, -5),
    "w": _vowel(310, 660, 2200, -5),
    "y": _vowel(270, 2150, 3000, -4),
    "v": _hiss((240, 1150, 2300), -40, -34, -32, -32, -32, -29, voiced=True),
    "z": _hiss((250, 1500, 2600, 3900, 4900, 7000), -50, -44, -34, -22, -15, -17, voiced=True),
    "s": _hiss((320, 1550, 2650, 3900, 4900, 7000), -50, -40, -30, -11, -5, -9),
    "sh": _hiss((300, 1850, 2650), -50, -26, -7, -7, -11, -18),
    "f": _hiss((340, 1150, 2300), -36, -28, -27, -27, -28, -24),
    "h": _hiss((600, 1500, 2500), -18, -16, -20, -23, -30, -36),
}
_BURSTS = {
    "p": _hiss((400, 950, 2200), -10, -10, -16, -20, -24, -27),
    "t": _hiss((400, 1700, 2700), -26, -18, -12, -8, -7, -13),
    "k": _hiss((350, 1900, 2450), -22, -5, -9, -18, -15, -24),
}
_OTHERS = {
    "silence": _shape((400, 1500, 2500)),
    "voice bar": _shape((200, 1300, 2400), (-13, -22, _OFF, _OFF, _OFF, _OFF, _OFF)),
}
_ALL = _VOWELS | _CONTINUANTS | _BURSTS | _OTHERS

SHAPES = np.array(list(_ALL.values()))
"""(phone, 4, 7): frequency in Hz, bandwidth in Hz, gain for pulses and gain for noise."""

INDEX = {name: index for index, name in enumerate(_ALL)}
VOWELS = tuple(_VOWELS)
