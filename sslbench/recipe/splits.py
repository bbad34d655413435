"""`[splits]`, and the counts that other tables give for each split."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from sslbench.core import limits
from sslbench.recipe.fields import OneOrMore, Table, Whole

_Clips = Annotated[Whole, Field(ge=0, le=limits.MAX_CLIPS)]
_Positive = Annotated[Whole, Field(ge=1, le=1_000_000)]
_Name = Annotated[str, AfterValidator(lambda name: unicodedata.normalize("NFC", name))]
_Names = Annotated[list[_Name], OneOrMore, Field(min_length=1)]
_SPLITS = ("train", "val", "test")


class NamedMembers(Table):
    """The sounds, rooms or heads of some splits, by name. The other splits share the rest."""

    alternatives = ({"test", "fold"},)

    train: _Names | None = None
    val: _Names | None = None
    test: _Names | None = None
    fold: Annotated[Whole, Field(ge=0)] | None = None  # test has this one alone, in order of name

    @property
    def names(self) -> dict[str, list[str]]:
        """Of each split that has any."""
        return {split: names for split in _SPLITS if (names := getattr(self, split))}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.test and self.fold is not None:
            raise ValueError("give test or fold, not both")
        if not self.names and self.fold is None:
            raise ValueError("give names under train, val or test, or a fold")
        counts = Counter(name for names in self.names.values() for name in set(names))
        if twice := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"{twice[0]!r} is in two splits; keep it in one")
        return self


class Splits(Table):
    """Clips in each split, and what each holds where that is not left to the seed."""

    train: _Clips | None = None
    val: _Clips | None = None
    test: _Clips | None = None
    sounds: NamedMembers | None = None
    rooms: NamedMembers | None = None
    heads: NamedMembers | None = None

    @property
    def sizes(self) -> dict[str, int]:
        return {name: clips for name in _SPLITS if (clips := getattr(self, name))}

    @property
    def named(self) -> list[str]:
        """The splits that get a share of sounds, rooms and heads.

        One of 0 clips keeps its share, or ``splits.test=0`` would put test speakers into training.
        """
        return [name for name in _SPLITS if getattr(self, name) is not None]

    @model_validator(mode="after")
    def _some(self) -> Self:
        if not self.sizes:
            raise ValueError("no split has clips; give train, val or test a number")
        return self


class PerSplit(Table):
    """A count for each split. One number stands for all three."""

    train: _Positive | None = None
    val: _Positive | None = None
    test: _Positive | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_for_all(cls, value: Any) -> Any:
        return dict.fromkeys(cls.model_fields, value) if isinstance(value, int | float) else value

    def of(self, split: str) -> int | None:
        """The count given, or else 40 in test, 20 in val and one a clip (None) in train."""
        return getattr(self, split) or {"val": 20, "test": 40}.get(split)


def _named_are_held_out(splits: Splits, hold_out: list[str] | None) -> Iterator[str]:
    for what in ("rooms", "heads"):
        if getattr(splits, what) and hold_out is not None and what not in hold_out:
            yield f'splits.{what}: hold_out shares the {what}. Add "{what}" to it, or remove one.'


def _named_rooms_exist(
    splits: Splits, room: Table | None, measured_rooms: list[Table]
) -> Iterator[str]:
    if splits.rooms and not (room or measured_rooms):
        yield "splits.rooms: the recipe has no rooms. Add [room], or remove the key."


CHECKS = [_named_are_held_out, _named_rooms_exist]
