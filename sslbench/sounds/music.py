"""Synthetic music: a melody, alone or over chords, a bass and drums."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sslbench.core import seeds
from sslbench.sounds.instruments import INSTRUMENTS, VARIANTS, Player

_SCALES = (
    (0, 2, 4, 5, 7, 9, 11),
    (0, 2, 4, 5, 7, 9, 11),
    (0, 2, 3, 5, 7, 8, 10),
    (0, 2, 3, 5, 7, 8, 11),
    (0, 2, 3, 5, 7, 9, 10),
)
_BASSES = ("plucked bass", "plucked bass", "bowed bass")
_LEADS = tuple(name for name in INSTRUMENTS if name not in _BASSES)
_BACKINGS = ("piano", "piano", "guitar", "guitar", "strings", "organ", "pizzicato", "harpsichord")
_SOLO, _DRUMMED = 0.25, 0.6  # shares of all pieces, and of the others


@dataclass(frozen=True)
class Part:
    """An instrument in a piece. `bottom` is the lowest tonic in its range, as a MIDI note."""

    name: str
    variant: int
    bottom: float
    level: float


@dataclass(frozen=True)
class Piece:
    """What stays the same throughout a piece. Time is counted in steps, four to a beat."""

    step_s: float
    bar: int
    scale: tuple[int, ...]
    chords: tuple[int, ...]  # the root's degree in each bar
    lead: Part
    lengths: tuple[int, ...]  # the melody's notes take one of these numbers of steps
    legato: float
    backing: Part | None
    strum: int  # steps between chords; 2 stands for an arpeggio
    bass: Part | None
    drums: tuple[tuple[tuple[str, float], ...], ...]  # (drum, level) for each step of a bar
    tuning: float


@lru_cache(maxsize=4096)
def piece(group: int) -> Piece:
    """The piece of a group."""
    draws = seeds.Draws(group)
    draw, choose = draws.uniform, draws.choice
    key = draws.integer(12) + draw(-0.3, 0.3)

    def part(names: tuple[str, ...], level: float) -> Part:
        name = choose(names)
        lowest = INSTRUMENTS[name].lowest
        return Part(name, draws.integer(VARIANTS), lowest + (key - lowest) % 12, level)

    solo, bar = draw() < _SOLO, choose((16, 16, 12))
    drums: list[list[tuple[str, float]]] = [[] for _ in range(bar)]
    if not solo and draw() < _DRUMMED:
        level, cymbal = draw(0.08, 0.28), choose(("hat", "hat", "ride", "shaker"))
        backbeat = choose(("snare", "snare", "block", "tom"))
        gap = 4 if cymbal == "ride" else 2
        for step, strokes in enumerate(drums):
            if step % 8 == 0 or (step % 2 == 0 and draw() < 0.15):
                strokes.append(("kick", level))
            if step % 8 == 4 or draw() < 0.06:
                strokes.append((backbeat, level))
            if step % gap == 0:
                strokes.append((cymbal, level * draw(0.6, 1.2)))
    return Piece(
        step_s=15 / draw(66, 160),
        bar=bar,
        scale=choose(_SCALES),
        chords=(0, *(choose((0, 1, 2, 3, 3, 4, 4, 5, 5)) for _ in range(7))),
        lead=part(_LEADS, draw(0.13, 0.25)),
        lengths=choose(((1, 1, 2, 2, 4), (2, 2, 2, 4), (1, 2, 3, 4, 6), (2, 4, 4, 6, 8))),
        legato=draw(0.6, 1.0),
        backing=None if solo else part(_BACKINGS, draw(0.04, 0.1)),
        strum=choose((2, 2, 4, bar // 2, bar)),
        bass=None if solo or draw() < 0.2 else part(_BASSES, draw(0.08, 0.2)),
        drums=tuple(map(tuple, drums)),
        tuning=draw(0.8, 1.25),
    )


def add_music(sound: np.ndarray, group: int, clip: seeds.Draws, rate: float, before: int) -> None:
    """Add a passage in which a note of the melody has just begun at index `before`."""
    score, player = piece(group), Player(sound, rate, clip)
    anchor = 2 * clip.integer(score.bar * len(score.chords) // 2)
    anchor_s = before / rate - INSTRUMENTS[score.lead.name].attack_s * clip.uniform(0.5, 1)
    origin_s = anchor_s - anchor * score.step_s
    # Notes that began up to a bar earlier may still be sounding at the first sample.
    first = anchor - int(anchor_s / score.step_s) - score.bar - 2
    stop = anchor + int((len(sound) / rate - anchor_s) / score.step_s) + 2
    end_s = len(sound) / rate

    def play(part: Part, degree: int, step: int, held: float, late_s: float = 0.0) -> None:
        start_s, held_s = origin_s + step * score.step_s + late_s, held * score.step_s
        if start_s + held_s > -0.3 and start_s < end_s:
            octave, place = divmod(degree, 7)
            pitch = part.bottom + 12 * octave + score.scale[place]
            player.note(
                part.name, part.variant, pitch, start_s, held_s, part.level * clip.uniform(0.6, 1.2)
            )

    for step, length, degree in _melody(score, clip, first + score.bar - 8, anchor, stop):
        play(score.lead, degree, step, length * score.legato)
    if score.backing:
        for step in range(first, stop):
            bars, place = divmod(step, score.bar)
            root = score.chords[bars % len(score.chords)]
            if score.strum == 2 and place % 2 == 0:
                play(score.backing, root + (0, 2, 4, 7, 4, 2)[place // 2 % 6], step, 3.0)
            elif place % score.strum == 0:
                for order in range(3):
                    degree = (root + 2 * order) % 7
                    play(score.backing, degree, step, 0.75 * score.strum, 0.007 * order)
            if score.bass and place % 4 == 0:
                play(score.bass, (root + place % 8) % 7, step, 3.2 * score.legato, 0.004)
            start_s = origin_s + step * score.step_s
            if -0.4 < start_s < end_s:
                for drum, level in score.drums[place]:
                    player.drum(drum, score.tuning, start_s, level * clip.uniform(0.7, 1.2))
    fade = sound[: int(0.003 * rate)]  # notes cut by the first sample would click
    fade *= np.arange(len(fade), dtype=np.float32) / np.float32(int(0.003 * rate))


def _melody(
    score: Piece, clip: seeds.Draws, first: int, anchor: int, stop: int
) -> list[tuple[int, int, int]]:
    """(step, length, degree) of notes that wander over the scale; one starts at `anchor`."""
    notes, step, degree = [], first, clip.integer(10)
    while step < stop:
        length = clip.choice(score.lengths)
        if step < anchor:
            length = min(length, anchor - step)
        degree = abs(degree + clip.choice((-4, -2, -2, -1, -1, -1, 0, 1, 1, 1, 2, 2, 3)))
        degree = min(degree, 22 - degree)
        if step % 4 == 0:  # on a beat, move to a note of the chord
            root = score.chords[step // score.bar % len(score.chords)]
            degree += (degree - root) % 7 % 2
        if step == anchor or clip.uniform() > 0.12:
            notes.append((step, length, degree))
        step += length
    return notes
