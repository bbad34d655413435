"""The kinds of value that recipes are made of."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    Tag,
    ValidationInfo,
    model_validator,
)

from sslbench.core import limits
from sslbench.core.files import expand_home


class Table(BaseModel):
    """A TOML table. Unknown keys are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    # Keys of which one is given. An override of one drops the others from the recipe.
    alternatives: ClassVar[tuple[set[str], ...]] = ()


def resolve_path(path: str, info: ValidationInfo) -> str:
    """Make a path absolute, against the folder that the loader gives as context."""
    folder = (info.context or {}).get("folder")
    if folder is None:
        return path
    return str(Path(folder) / expand_home(path.replace("\\", "/")))


def _no_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def as_list(value: Any) -> Any:
    """A list as it is, and anything else as a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def in_order_of(choices: object) -> AfterValidator:
    """Sort a list as a Literal's `choices` are, so that order and repeats change no fingerprint."""
    return AfterValidator(lambda chosen: [name for name in get_args(choices) if name in chosen])


def _with_azimuth(scored: list[str]) -> list[str]:
    if "azimuth" not in scored:
        raise ValueError('"azimuth" is always scored; add it to the list')
    return scored


RecipePath = Annotated[str, AfterValidator(resolve_path)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Whole = Annotated[int, BeforeValidator(_no_booleans)]
OneOrMore = BeforeValidator(as_list)
_Coordinate = Literal["azimuth", "elevation", "distance"]
Scored = Annotated[
    list[_Coordinate], OneOrMore, in_order_of(_Coordinate), AfterValidator(_with_azimuth)
]


class Range(Table):
    """Uniform between two values, or over the multiples of `step` above `min`."""

    min: Number
    max: Number
    step: Annotated[Number, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(
                "min is above max; swap them or, for angles through 180°, add 360 to max"
            )
        return self


# Tags start with "<", by which the loader drops them from the places that it reports.
def _form(value: Any) -> str:
    if isinstance(value, Bands) or (isinstance(value, dict) and {"bands_hz", "values"} & {*value}):
        return "<bands>"
    if isinstance(value, dict | Range):
        return "<range>"
    return "<list>" if isinstance(value, list | tuple) else "<number>"


# JSON has no infinity, so a manifest spells it as TOML does.
_Float = Annotated[
    float,
    Field(strict=True),
    BeforeValidator(lambda value: math.inf if value == "inf" else value),
    PlainSerializer(lambda value: "inf" if value == math.inf else value, when_used="json"),
]
_Forms = (
    Annotated[_Float, Tag("<number>")]
    | Annotated[list[_Float], Field(min_length=1), Tag("<list>")]
    | Annotated[Range, Tag("<range>")]
)
Quantity = Annotated[
    _Forms,
    Discriminator(
        _form,
        custom_error_type="form",
        custom_error_message="expected a number, a list or { min, max }",
    ),
]


class Bands(Table):
    """One quantity for each octave band."""

    bands_hz: Annotated[list[Annotated[Number, Field(gt=0)]], Field(min_length=1, max_length=40)]
    values: list[Annotated[Number, Field(ge=0)]]

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.bands_hz) != len(self.values):
            raise ValueError("bands_hz and values differ in length; give one value a band")
        if sorted(set(self.bands_hz)) != self.bands_hz:
            raise ValueError("bands_hz must rise")
        return self


Banded = Annotated[_Forms | Annotated[Bands, Tag("<bands>")], Discriminator(_form)]


def extremes(quantity: float | list[float] | Range | Bands) -> tuple[float, float]:
    """The least and greatest value that a quantity can take."""
    if isinstance(quantity, Range):
        return quantity.min, quantity.max
    values = quantity.values if isinstance(quantity, Bands) else as_list(quantity)
    return min(values), max(values)


def within(low: float, high: float, *, or_inf: bool = False) -> AfterValidator:
    """A check that every value of a quantity lies between two limits."""

    def check(quantity: Any) -> Any:
        values = quantity if isinstance(quantity, list) else extremes(quantity)
        if not all(low <= value <= high or (or_inf and value == math.inf) for value in values):
            raise ValueError(f"expected values from {low:g} to {high:g}")
        return quantity

    return AfterValidator(check)


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"(?!\.)[^/\\\x00-\x1f]{1,100}", name):
        raise ValueError("it names a folder, so give 1 to 100 characters, no / or \\, no dot first")
    return unicodedata.normalize("NFC", name)


Name = Annotated[str, AfterValidator(_plain_name)]
Azimuth = Annotated[Quantity, within(-360, 360)]
SampleRate = Annotated[Whole, Field(ge=limits.MIN_SAMPLE_RATE, le=limits.MAX_SAMPLE_RATE)]
ClipLength = Annotated[Number, Field(ge=0.005, le=limits.MAX_CLIP_S)]
Check = Callable[..., Iterator[str]]  # see `checks`

FULL_CIRCLE = Range(min=-180, max=180)
SOFA_SUFFIXES = {".sofa"}
