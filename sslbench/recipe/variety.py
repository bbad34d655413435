"""`[variety]`: augmentation. Also what `keep` cannot go with."""

import math
from collections.abc import Iterator
from typing import Annotated

from sslbench.core import limits
from sslbench.recipe.fields import Quantity, Table, extremes, within
from sslbench.recipe.receiver import ReceiverTable
from sslbench.recipe.source import SourceTable

_FARTHEST_KEPT_M = 200.0  # so that a kept response has every tap that reaches the clip


class VarietyTable(Table):
    """Random departures from the ideal sound, head and microphones; see docs/binaural-net.md."""

    colour_db: Annotated[Quantity, within(0, 20)] = 0.0
    head_db: Annotated[Quantity, within(0, 10)] = 0.0
    head_delay_s: Annotated[Quantity, within(-0.0005, 0.0005)] = 0.0
    ear_gain_db: Annotated[Quantity, within(-20, 20)] = 0.0
    ear_delay_s: Annotated[Quantity, within(-0.0005, 0.0005)] = 0.0
    ear_colour_db: Annotated[Quantity, within(0, 10)] = 0.0
    low_pass_hz: Annotated[Quantity, within(500, limits.MAX_SAMPLE_RATE, or_inf=True)] = math.inf
    sensor_snr_db: Annotated[Quantity, within(-60, 120, or_inf=True)] = math.inf
    clipping_db: Annotated[Quantity, within(0, 40)] = 0.0


def _head_can_vary(
    variety: VarietyTable | None,
    receiver: ReceiverTable,
    source: SourceTable,
    measured_rooms: list[Table],
) -> Iterator[str]:
    if variety is None or not (variety.head_db or variety.head_delay_s):
        return
    if source.moves or receiver.turn_deg_s != 0 or measured_rooms or receiver.first.is_open:
        yield (
            "variety.head_db and variety.head_delay_s need a simulated head and no motion; "
            "remove them."
        )


def _has_two_sides(variety: VarietyTable | None, receiver: ReceiverTable) -> Iterator[str]:
    if variety and not receiver.is_wide:
        for key in ("ear_gain_db", "ear_delay_s", "head_delay_s"):
            if extremes(getattr(variety, key)) != (0, 0):
                yield f"variety.{key}: no microphone lies to the left of another. Remove it."


def _can_be_kept(
    keep: list[str], source: SourceTable, receiver: ReceiverTable, measured_rooms: list[Table]
) -> Iterator[str]:
    if "direct" in keep and measured_rooms:
        yield 'keep: a measured response does not say which part of it is "direct". Remove that.'
    if "response" in keep and (source.moves or receiver.turn_deg_s != 0):
        yield 'keep: a moving source or a turning receiver has no one "response". Remove that.'
    if "response" in keep and extremes(source.distance_m)[1] > _FARTHEST_KEPT_M:
        yield f'keep: "response" needs a source.distance_m of at most {_FARTHEST_KEPT_M:g}.'


def _parts_add_up(variety: VarietyTable | None, keep: list[str]) -> Iterator[str]:
    if variety and extremes(variety.clipping_db)[1] and {"clean", "sources"} & set(keep):
        yield (
            'keep: a clipped mix is not the sum of its sources and its noise. Remove "clean" and '
            '"sources", or variety.clipping_db.'
        )


CHECKS = [_head_can_vary, _has_two_sides, _can_be_kept, _parts_add_up]
