"""Credit for data, as recipes give it and manifests store it."""

from pydantic import BaseModel, ConfigDict


class Credit(BaseModel):
    """Who made some data that the clips were made from."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    what: str
    who: str
    licence: str
