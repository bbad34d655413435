"""The table by which a recipe keeps others' test data out of its training."""

from typing import Annotated

from pydantic import Field

from sslbench.recipe.fields import OneOrMore, RecipePath, Table


class LeaveOut(Table):
    """What train and val must not hold."""

    groups: Annotated[list[str], OneOrMore] = Field(default_factory=list)  # also rooms and heads
    # All that these hold out in their test splits: built-in recipes, and datasets' folders.
    tracks: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    datasets: Annotated[list[RecipePath], OneOrMore] = Field(default_factory=list)
