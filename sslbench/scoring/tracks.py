"""Whether a split is an official track's."""

import json
from importlib import resources
from typing import Any


def official_tracks() -> dict[str, dict[str, Any]]:
    """Each track's ``version``, and the ``fingerprint`` of its test split, by the track's name."""
    return json.loads((resources.files("sslbench.recipes") / "official.json").read_bytes())


def track_of(fingerprint: str) -> tuple[str, int] | tuple[None, None]:
    """The name and version of the track with this test split."""
    for name, track in official_tracks().items():
        if track["fingerprint"] == fingerprint:
            return name, track["version"]
    return None, None


def unofficial_note(name: str, split: str) -> str:
    """What to say of a split that belongs to no track."""
    track = official_tracks().get(name)
    if track and split == "test":
        return (
            f"This data is named {name}, but is NOT the official {name} (version "
            f"{track['version']}): its recipe or version differs. Do not compare the scores with "
            "the leaderboard's."
        )
    return "This is not an official track's test split; compare only with scores on the same data."
