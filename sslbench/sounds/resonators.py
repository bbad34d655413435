"""Banks of resonators, which shape the synthetic voices, claps and drums.

A resonator is one complex pole, given as (frequency in Hz, bandwidth in Hz, gain at the peak). Its
state keeps its size when the pole moves, so formants glide without clicks.
"""

import math

import numpy as np
from numba import njit

_STEP_S = 0.004  # between updates of a moving resonator
_LOW_CUT_HZ = 60.0
# Denormal numbers are very slow, so states are cleared below _QUIET or held above _TINY.
_QUIET, _TINY = 1e-9, 1e-30


@njit(cache=True)
def _tune(frequency: float, bandwidth: float, rate: float) -> tuple[complex, float]:
    """The pole, and the input gain for a peak of 1. Above Nyquist only the lower skirt is left."""
    held = min(frequency, 0.47 * rate)
    radius, angle = math.exp(-math.pi * bandwidth / rate), 2 * math.pi * held / rate
    skirt = 1 + (2 * (frequency - held) / bandwidth) ** 2
    pole = complex(radius * math.cos(angle), radius * math.sin(angle))
    return pole, 4 * (1 - radius) / (1 + radius) / skirt


@njit(cache=True, fastmath={"contract"})
def strike(
    sound: np.ndarray,
    start: int,
    noise: np.ndarray,
    rate: float,
    level: float,
    modes: tuple,
    envelope: tuple,
) -> None:
    """Add a burst as long as `noise` at index `start`, which may be negative.

    Parameters
    ----------
    noise
        White, with variance 1.
    modes
        Three resonators.
    envelope
        Time constants in seconds of the attack, the decay and a slower tail; the tail's level.
    """
    p0, g0 = _tune(modes[0][0], modes[0][1], rate)
    p1, g1 = _tune(modes[1][0], modes[1][1], rate)
    p2, g2 = _tune(modes[2][0], modes[2][1], rate)
    g0, g1, g2 = g0 * modes[0][2], g1 * modes[1][2], g2 * modes[2][2]
    through = (g0 + g1 + g2) / 2  # a sampled response counts its first sample twice over
    rising = math.exp(-1 / (envelope[0] * rate))
    falling = math.exp(-1 / (envelope[1] * rate))
    fading = math.exp(-1 / (envelope[2] * rate))
    body = level * math.sqrt(rate / 16_000)  # the same noise density at every rate
    tail = body * envelope[3]
    rise = -(body + tail)
    leak = 2 * math.pi * _LOW_CUT_HZ / rate
    z0 = z1 = z2 = 0j
    offset = 0.0
    for n in range(min(len(noise), len(sound) - start)):
        rise, body, tail = rise * rising - _TINY, body * falling + _TINY, tail * fading
        x = noise[n] * (rise + body + tail)
        z0, z1, z2 = z0 * p0 + g0 * x, z1 * p1 + g1 * x, z2 * p2 + g2 * x
        y = z0.real + z1.real + z2.real - through * x - offset
        offset += leak * y
        if start + n >= 0:
            sound[start + n] += y


@njit(cache=True, fastmath={"contract"})
def articulate(
    sound: np.ndarray,
    noise: np.ndarray,
    rate: float,
    soft_hz: float,
    knots: np.ndarray,
    shapes: np.ndarray,
) -> None:
    """Replace the pulses in `sound` by their passage, with `noise`, through a moving bank.

    Parameters
    ----------
    soft_hz
        The corner of a first-order low-pass filter for the pulses.
    knots
        Rising sample indices that span the sound, (knot,).
    shapes
        Frequency, bandwidth, gain for pulses and gain for noise of seven resonators at each knot,
        (knot, 4, 7). Between knots they move smoothly.
    """
    z, p = np.zeros(7, np.complex128), np.zeros(7, np.complex128)
    turn, v, u = np.zeros(7, np.complex128), np.zeros(7), np.zeros(7)
    first, last = np.zeros(7), np.zeros(7)
    leak, offset = 2 * math.pi * _LOW_CUT_HZ / rate, 0.0
    softness, x = math.exp(-2 * math.pi * soft_hz / rate), 0.0
    for k in range(len(knots) - 1):
        span = knots[k + 1] - knots[k]
        if knots[k + 1] <= 0 or knots[k] >= len(sound):
            continue
        a, b = shapes[k], shapes[k + 1]
        steps = span // int(_STEP_S * rate) + 1
        for r in range(7):
            p[r], first[r] = _tune(a[0, r], a[1, r], rate)
            last[r] = _tune(b[0, r], b[1, r], rate)[1]
            angle = 2 * math.pi * (min(b[0, r] / rate, 0.47) - min(a[0, r] / rate, 0.47)) / steps
            radius = math.exp(math.pi * (a[1, r] - b[1, r]) / rate / steps)
            turn[r] = complex(radius * math.cos(angle), radius * math.sin(angle))
        for step in range(steps):
            share = (step + 0.5) / steps
            busy, v_all, u_all = abs(offset), 0.0, 0.0
            for r in range(7):
                v[r] = (1 - share) * first[r] * a[2, r] + share * last[r] * b[2, r]
                u[r] = (1 - share) * first[r] * a[3, r] + share * last[r] * b[3, r]
                v_all, u_all = v_all + v[r] / 2, u_all + u[r] / 2
                p[r] *= turn[r]
                if abs(z[r].real) + abs(z[r].imag) < _QUIET:
                    z[r] = 0
                busy += abs(v[r]) + abs(u[r]) + abs(z[r].real)
            begin = max(0, knots[k] + span * step // steps)
            end = max(0, knots[k] + span * (step + 1) // steps)
            part, hiss = sound[begin:end], noise[begin:end]
            z0, z1, z2, z3, z4, z5, z6 = z[0], z[1], z[2], z[3], z[4], z[5], z[6]
            for n in range(len(part)):
                if busy < 1e3 * _QUIET:
                    x = part[n] = 0
                    continue
                x, w = softness * x + ((1 - softness) * part[n] + _TINY), hiss[n]
                z0 = z0 * p[0] + (v[0] * x + u[0] * w)
                z1 = z1 * p[1] + (v[1] * x + u[1] * w)
                z2 = z2 * p[2] + (v[2] * x + u[2] * w)
                z3 = z3 * p[3] + (v[3] * x + u[3] * w)
                z4 = z4 * p[4] + (v[4] * x + u[4] * w)
                z5 = z5 * p[5] + (v[5] * x + u[5] * w)
                z6 = z6 * p[6] + (v[6] * x + u[6] * w)
                y = z0.real + z1.real + z2.real + z3.real + z4.real + z5.real + z6.real
                y = y - v_all * x - u_all * w - offset
                offset += leak * y
                part[n] = y
            z[0], z[1], z[2], z[3], z[4], z[5], z[6] = z0, z1, z2, z3, z4, z5, z6
