"""``--receiver FILE``: a SOFA file, or a TOML file with a `[receiver]` table."""

from pathlib import Path

from pydantic import ValidationError

from sslbench.acoustics.receivers.description import Receiver
from sslbench.core.errors import UserError, refuse
from sslbench.core.files import expand_home
from sslbench.recipe import loading
from sslbench.recipe.fields import SOFA_SUFFIXES
from sslbench.recipe.receiver import ReceiverTable, device_problems
from sslbench.recipe.schema import Recipe

_EXPECTED = "a SOFA file, or a TOML file with a [receiver] table"


def read_receiver_table(file: str | Path) -> ReceiverTable:
    """The table of the one device that `file` describes. A whole recipe will do."""
    path = expand_home(file).absolute()
    if not path.is_file():
        raise UserError(f"--receiver: there is no file {file}. Expected {_EXPECTED}.")
    if path.suffix.lower() in SOFA_SUFFIXES:
        return ReceiverTable(head=[str(path)])
    stated = loading.read_toml(path).get("receiver")
    if not stated:
        raise UserError(f"{file} has no keys under [receiver]. Expected {_EXPECTED}.")
    try:
        table = ReceiverTable.model_validate(stated, context={"folder": path.parent})
    except ValidationError as error:
        problems = [
            loading.describe_problem(Recipe, ("receiver", *loading.place_of(detail)), detail)
            for detail in error.errors()
        ]
    else:
        table = table.with_files_listed()
        problems = list(device_problems(table))
    refuse(f"Cannot use {file}", problems)
    return table


def read_receiver(file: str | Path) -> Receiver:
    """The device that `file` describes. Keys that place it in a room play no part."""
    return read_receiver_table(file).first
