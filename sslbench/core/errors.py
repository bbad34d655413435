"""The one exception that stands for a user's mistake."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. The message says where, what was found, what was expected and what to do."""


def refuse(heading: str, problems: Sequence[str]) -> None:
    """Raise one error that lists all of `problems` under `heading`; do nothing if there is none."""
    if problems:
        raise UserError("\n  - ".join([f"{heading}:", *problems]))


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known word nearest to `word`, or "" if none is near."""
    near = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {near[0]!r}?" if near else ""
