"""Reading labels out of paths, by a pattern such as ``{kind}/{azimuth}deg/{group}.wav``."""

import re

from sslbench.core.errors import UserError, suggest
from sslbench.core.positions import COORDINATES
from sslbench.core.sheets import parse_number
from sslbench.sounds.finding import composed

FIELDS = (*COORDINATES, "kind", "group", "split", "ear")

_TOKEN = re.compile(r"(\{[^{}]*\}|\*\*/|\*+)")
_MAX_OPEN_PARTS = 8  # matching takes time that grows as a power of their number
_DIGITS = r"\d+(?:[.,]\d+)?"
_UNIT = r"(?: ?(?:degrees|deg|°))?"
_ANGLES = ("{azimuth}", "{elevation}")
_SIGN_WORD = re.compile(r"^(?:(minus|neg|m)|plus|pos|p)", re.IGNORECASE)


class Pattern:
    """A path with fields in braces. ``*`` is any text within a name, and ``**/`` any folders."""

    def __init__(self, text: str, *, placed: bool = True) -> None:
        self.text = text
        plain = composed(text).replace("\\", "/").removeprefix("./")
        plain = plain.replace("_deg}", "}").replace("{distance_m}", "{distance}")
        parts = [part for part in _TOKEN.split(plain) if part]
        self.fields = [part[1:-1] for part in parts if re.fullmatch(r"\{.*\}", part)]
        for field in self.fields:
            if field not in FIELDS:
                raise UserError(
                    f"The pattern {text!r} has the field {{{field}}}; expected any of "
                    f"{', '.join(FIELDS)}, or * for text that means nothing. A speaker, piece or "
                    f"take is a {{group}}.{suggest(field, FIELDS)}"
                )
        if placed and "azimuth" not in self.fields:
            raise UserError(
                f"The pattern {text!r} has no {{azimuth}}. Put it where the angle stands, as in "
                "'{kind}/{azimuth}deg/{group}.wav'."
            )
        if "{distance}cm" in plain.lower():  # the unit belongs to the number
            parts = [
                part[2:] if before == "{distance}" and part.lower().startswith("cm") else part
                for before, part in zip(["", *parts], parts, strict=False)
            ]
        if len(_TOKEN.findall(plain)) > _MAX_OPEN_PARTS:
            raise UserError(
                f"The pattern {text!r} has more than {_MAX_OPEN_PARTS} fields and stars. "
                "Shorten it, or give the labels in a sheet."
            )
        self._readings = [_compile(parts, "?"), _compile(parts, "")]

    def match(self, name: str) -> dict[str, str] | None:
        """The fields of a relative path, or None. Raises ValueError if it has two readings.

        With an ``{ear}``, the key "pair" is the path without it, which both ears' files share.
        """
        found = [match for reading in self._readings if (match := reading.fullmatch(name))]
        if not found:
            return None
        texts = [pair for m in found for pair in zip(self.fields, m.groups(), strict=True)]
        fields = dict(reversed(texts))
        for place_field in COORDINATES.keys() & fields.keys():
            values = sorted({_number(text) for field, text in texts if field == place_field})
            if len(values) > 1:
                raise ValueError(
                    f"the pattern finds both {values[0]:g} and {values[-1]:g} as its "
                    f"{place_field}. Spell out more of the name in the pattern, or use a sheet."
                )
            fields[place_field] = repr(values[0])
        if "ear" in fields:
            fields["pair"] = name
            for place in range(len(self.fields), 0, -1):
                if self.fields[place - 1] == "ear":
                    start, stop = found[0].span(place)
                    fields["pair"] = f"{fields['pair'][:start]}*{fields['pair'][stop:]}"
        return fields


def _number(text: str) -> float:
    if text.lower().endswith("cm"):
        return parse_number(text[:-2]) / 100
    return parse_number(_SIGN_WORD.sub(lambda word: "-" if word[1] else "", text))


def _compile(parts: list[str], lazy: str) -> re.Pattern[str]:
    regex = ""
    for before, part in zip(["", *parts], parts, strict=False):
        if part in _ANGLES and _TOKEN.fullmatch(before):
            # Free text before the number must not take its sign or its first digits.
            regex += rf"(?<![\d+−–-])(?<!\d[.,])([+−–-]?{_DIGITS}){_UNIT}"
        elif part in _ANGLES:
            regex += rf"((?:[+−–-]|minus|neg|m|plus|pos|p)?{_DIGITS}){_UNIT}"
        elif part == "{distance}":
            regex += rf"(?<!\d)(?<!\d[.,])({_DIGITS}(?: ?cm)?)(?: ?m)?"
        elif part == "{ear}":
            regex += "(left|right|l|r)"
        elif part == "**/":
            regex += f"(?:[^/]+/)*{lazy}"
        elif _TOKEN.fullmatch(part):
            regex += f"[^/]*{lazy}" if part[0] == "*" else f"([^/]+{lazy})"
        elif part == "-" and before:
            regex += "(?<!-)-"  # in "a--30", the second dash is a minus sign
        else:
            regex += re.escape(part)
    return re.compile(regex, re.IGNORECASE)
