import pytest

from sslbench.live.events import Event, EventFinder, side
from sslbench.live.records import record
from sslbench.models.windows import Estimate

_ = None


def events(azimuths, levels=None):
    finder, found = EventFinder(0.1), []
    for hop, azimuth in enumerate(azimuths):
        level = levels[hop] if levels else -20.0
        found += finder.feed(Estimate(hop, 0, level, () if azimuth is None else (azimuth,), None))
    return [(e.start_s, e.end_s, round(e.azimuth_deg)) for e in found + finder.finish()]


@pytest.mark.parametrize(
    ("azimuths", "expected"),
    [
        ([_, _], []),
        ([_, 30, 32, _, _, _, 34], [(0.1, 0.7, 32)]),
        ([30, _, _, _, _, 30], [(0.0, 0.1, 30), (0.5, 0.6, 30)]),
        ([178, -178, 179, -179], [(0.0, 0.4, 180)]),
        ([30, 30, 30, 150, 30, 150, 150, 30], [(0.0, 0.8, 30)]),
        ([30] * 6 + [150] * 4 + [_, 150, _, 30], [(0.0, 1.4, 30)]),
        ([30] * 3 + [150] * 10, [(0.0, 0.3, 30), (0.3, 1.3, 150)]),
        ([-70, 30, 30, 30, 30], [(0.0, 0.5, 30)]),
        ([30, 30, 30, -30, -30, -30], [(0.0, 0.3, 30), (0.3, 0.6, -30)]),
        ([30, 30, _, -30, -30, _, 90], [(0.0, 0.2, 30), (0.3, 0.5, -30), (0.6, 0.7, 90)]),
        ([30, 30, _, -30, 30, 30], [(0.0, 0.6, 30)]),
    ],
)
def test_sounds_end_at_a_pause_or_a_lasting_turn(azimuths, expected):
    assert events(azimuths) == expected


def test_the_loud_start_of_a_clap_outvotes_its_tail():
    assert events([45, -10, -10], [-10.0, -25.0, -30.0]) == [(0.0, 0.3, 45)]


def test_directions_in_words_and_figures():
    assert [side(a) for a in (0, -22, 23, 90, -135, 180)] == [
        "ahead", "ahead", "front left", "left", "back right", "behind",
    ]  # fmt: skip
    cells = Event(0, 1, -179.7, -20).cells()
    assert list(cells.values()) == ["0.00", "1.00", "+180", "behind", "-20"]
    assert record(Estimate(0, 0.05, -20, (-179.999,), None))["azimuth_deg"] == 180
