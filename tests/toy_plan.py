"""A plan whose clips can be told from their index, for the tests of storage."""

import time
from dataclasses import dataclass, field

import numpy as np

from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.core import seeds
from sslbench.dataset.manifest import Description, Member
from sslbench.dataset.plan import Clip


@dataclass
class ToyPlan:
    sizes: dict = field(default_factory=lambda: {"train": 23, "test": 10})
    seed: int = 0
    samples: int = 400
    endless: bool = True
    name: str = "toy"
    pause_s: float = 0.0  # for each clip
    changes: dict = field(default_factory=dict)  # labels that are the same in every clip

    @property
    def description(self):
        return Description(
            name=self.name,
            sample_rate=16_000,
            channels=2,
            samples=self.samples,
            field_of_view="front",
            azimuths_deg=[-30, 0, 30],
            receiver=ReceiverInfo(kind="head", name="toy"),
            held_out=["sounds"],
            credits=[],
            recipe={"seed": self.seed},
        )

    def responses(self):
        return seeds.white(1, 360 * 2 * 8).reshape(360, 2, 8)

    def fingerprint(self, split):
        return f"{seeds.key(self.seed, split, self.sizes[split], self.samples):x}"

    def members(self, split):
        return [Member(what="sounds", name=f"{split}-Zoë", identities=[f"{split}-{self.seed}"])]

    def clip(self, split, index):
        azimuth = 30.0 * (index % 3 - 1)
        noise = 0.1 * seeds.white(seeds.key(self.seed, split, index), self.samples)
        labels = {
            "clip_id": f"{split}-{index:06d}",
            "azimuth_deg": azimuth,
            "kind": ["speech", "clap"][index % 2],
            "group": f"{split}-Zoë" + "!" * (index % 6),
            "snr_db": np.inf if index % 5 else 10.0,
            "head_position_m": np.array([1.0, 2.0, index]),
            "frame_active": np.arange(6).reshape(3, 2) < index % 7,
        }
        audio = np.stack([noise, np.roll(noise, int(azimuth / 7.5))])
        return Clip(audio, labels | self.changes)

    def clips(self, split, start, stop):
        for index in range(start, stop):
            time.sleep(self.pause_s)
            yield self.clip(split, index)
