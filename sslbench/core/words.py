"""Numbers, spans and lists as they stand in a sentence."""

import math
from collections.abc import Sequence

import numpy as np

_MOST_NAMED, _MOST_QUOTED = 3, 8


def number(value: float) -> str:
    """A value as someone stated it (1.25), or to three digits if it was drawn or measured."""
    stated = math.isclose(value, float(f"{value:.5g}"), rel_tol=2e-7)  # float32's precision
    rounded = float(f"{value:.5g}" if stated else f"{value:.3g}")
    return exact(rounded)


def exact(value: float) -> str:
    """Every digit of a value, with a true minus sign and no exponent."""
    return np.format_float_positional(value + 0.0, trim="-").replace("-", "−")


def span(values: np.ndarray, unit: str = "") -> str:
    """Such as "1 to 2.5 m", of the finite values; empty if there is none."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return ""
    ends = dict.fromkeys([number(finite.min()), number(finite.max())])
    return " to ".join(ends) + unit


def listed(items: Sequence[str | int], last: str = "and") -> str:
    """Such as "a, b and c"."""
    words = [str(item) for item in items]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def counted(count: int | np.integer, noun: str) -> str:
    """Such as "1 room" and "1,200 rooms"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def examples(names: set[str]) -> str:
    """The first few names, such as "anna, ben, carl, …"."""
    shown = sorted(names)[:_MOST_NAMED]
    return ", ".join([*shown, "…"] if len(names) > _MOST_NAMED else shown)


def first_names(names: Sequence[str]) -> str:
    """The first few of `names`, in quotes, for a message."""
    shown = ", ".join(map(repr, names[:_MOST_QUOTED]))
    return f"{shown}, …" if len(names) > _MOST_QUOTED else shown
