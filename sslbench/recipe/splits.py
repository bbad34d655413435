"""`[splits]`, and the counts that other tables give for each split."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from sslbench.core import limits
from sslbench.recipe.fields import Table, Whole

_Clips = Annotated[Whole, Field(ge=0, le=limits.MAX_CLIPS)]
_Positive = Annotated[Whole, Field(ge=1, le=1_000_000)]


class Splits(Table):
    """Clips in each split."""

    train: _Clips | None = None
    val: _Clips | None = None
    test: _Clips | None = None

    @property
    def sizes(self) -> dict[str, int]:
        return {name: clips for name, clips in self if clips}

    @property
    def named(self) -> list[str]:
        """The splits that get a share of sounds, rooms and heads.

        One of 0 clips keeps its share, or ``splits.test=0`` would put test speakers into training.
        """
        return [name for name, clips in self if clips is not None]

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
