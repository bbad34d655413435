"""`[noise]`: the background."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from sslbench.core import limits
from sslbench.recipe.fields import Check, OneOrMore, Quantity, Table, Whole, within
from sslbench.recipe.sounds import Files, GroupBy

_Talkers = Annotated[Whole, Field(ge=0, le=limits.MAX_BABBLE_TALKERS)]
_KINDS = ("tilt_db_per_octave", "files", "babble")


class NoiseTable(Table):
    """Diffuse background noise: steady with a tilt, from the user's files, or babble."""

    alternatives = (set(_KINDS),)

    snr_db: Annotated[Quantity, within(-60, 120, or_inf=True)]
    tilt_db_per_octave: Annotated[Quantity, within(-12, 12)] | None = -3.0
    files: Files | None = None
    group_by: GroupBy | None = None
    babble: Annotated[list[_Talkers], OneOrMore, Field(min_length=1)] | None = None

    @property
    def is_steady(self) -> bool:
        """Whether the noise is neither recorded nor babble."""
        return self.files is None and self.babble is None

    @model_validator(mode="before")
    @classmethod
    def _tilt_only_if_steady(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        given = {key: value for key, value in table.items() if value is not None}
        if "files" in given or "babble" in given:
            return {"tilt_db_per_octave": None} | given
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [key for key in _KINDS if getattr(self, key) is not None]
        counts = set(self.babble or ())
        if 1 in counts or counts == {0} or (0 in counts and not self.files):
            raise ValueError("babble takes 2 talkers or more; in a list, 0 stands for the files")
        if 0 in counts:
            given.remove("babble")
        if given == ["files", "babble"]:
            raise ValueError(
                "files and babble are different kinds of noise; give one, or babble = [0, 8] for "
                "the files in half of the clips"
            )
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are different kinds of noise; give one")
        if self.group_by and not self.files:
            raise ValueError("group_by is for files; remove it")
        return self


CHECKS: list[Check] = []
