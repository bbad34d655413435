"""The one exception that stands for a user's mistake."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. The message says where, what was found, what was expected and what to do."""


def refuse(heading: str, problems: Sequence[str], most: int | None = None) -> None:
    """Raise one error that lists `problems`, if any, under `heading`; past `most`, it counts."""
    if most is not None and len(problems) > most:
        problems = [*problems[:most], f"and {len(problems) - most:,} more."]
    if problems:
        raise UserError("\n  - ".join([f"{heading}:", *problems]))


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known word nearest to `word`, or "" if none is near."""
    near = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {near[0]!r}?" if near else ""
