"""`[[sounds]]`: what the sources play."""

import re
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from sslbench.core import limits
from sslbench.core.errors import suggest
from sslbench.recipe.fields import Number, OneOrMore, Quantity, RecipePath, Table, extremes, within
from sslbench.recipe.splits import PerSplit
from sslbench.sounds.synthetic import KINDS


def _grouping(rule: str) -> str:
    try:
        if rule in ("folder", "file") or re.compile(rule).groups == 1:
            return rule
    except re.error:
        pass
    raise ValueError('expected "folder", "file" or a regular expression with one (group)')


Files = Annotated[list[RecipePath], OneOrMore, Field(min_length=1)]
GroupBy = Annotated[str, AfterValidator(_grouping)]


class SoundsTable(Table):
    """One kind of sound: built in, or the user's files."""

    kind: Annotated[str, Field(min_length=1, max_length=100)]
    files: Files | None = None
    group_by: GroupBy = "folder"
    groups: PerSplit = PerSplit()
    frequency_hz: Annotated[Quantity, within(1, limits.MAX_SAMPLE_RATE / 2)] | None = None
    duration_s: Annotated[Number, Field(ge=0.005)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.files is None and self.kind not in KINDS:
            raise ValueError(
                f"{self.kind!r} is not built in ({', '.join(KINDS)}); give its files."
                + suggest(self.kind, KINDS)
            )
        if self.frequency_hz is not None and (self.files or self.kind != "sine"):
            raise ValueError("frequency_hz is for the built-in sine alone; remove it")
        if self.files and self.groups != PerSplit():
            raise ValueError("groups counts built-in voices; files are grouped with group_by")
        if not self.files and self.group_by != "folder":
            raise ValueError("group_by is for files; built-in voices are counted with groups")
        return self


def below_nyquist(sounds: list[SoundsTable], sample_rate: int) -> Iterator[str]:
    """Sines that the sample rate cannot hold."""
    for sound in sounds:
        highest_hz = 0 if sound.frequency_hz is None else extremes(sound.frequency_hz)[1]
        if highest_hz >= sample_rate / 2:
            yield (
                f"sounds.frequency_hz: found {highest_hz:g}; expected less than half of "
                f"sample_rate, {sample_rate / 2:g}."
            )


CHECKS = [below_nyquist]
