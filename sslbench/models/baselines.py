"""The built-in models, and how a trained folder refers to one.

A baseline's own file imports inner modules, which move between versions. So a trained folder holds
no copy of it, only one documented import. The copies that 0.1.0 stored are read as that import.
"""

import hashlib
from importlib import resources
from pathlib import Path

_CORNERED = Path(__file__).parents[1] / "papers" / "data" / "cornered.py"

# The SHA-256 of each trainable file of 0.1.0, and its name.
_RELEASED = {
    "aad23732f8da78a0b521b5216cad1a4e8043a822983c3ebcea675f2e48a6e7d9": "atr_device",
    "beee94f20081c5805c718d10af636f5715b6049d9b13b3df22bca6579accd32d": "binaural_net",
    "5e73cc91fcc371693d489e80db7ffb9c518d440314229fa874d89e21c04cb65d": "cnn",
    "6f976f63ecd206b40f6e8f5ee4caca8e73c08b7bca247138180a6aae425c2107": "cnn_angle",
    "6ae9c604117f5c84f3a90df8e6616842a1c578c9e6408ddcdd62ef5145eb0045": "dense",
    "ab6895b9d9b5a89bb8ec22a57ca0178493328b8d718f865ea95f9a04fb56dc33": "iad_mlp",
    "a57cf42053716679d415b49a5a05c549a9a41df1ebec5dbaf5a50ae935730e82": "itd_iad_mlp",
    "b9409b123fd93e727bbe323f308da1183e92ed1ec47537a1457de7fc3238bd00": "itd_mlp",
    "d201063413bbbf1393ad949ad8cdf4fbd7c4e84207152d4c2009909ad7404e0f": "cornered",
}
_REFERENCE = '''\
"""One of sslbench's own models, with the weights beside this file."""

from {module} import *  # noqa: F403
'''


def baselines_folder() -> Path:
    """Where the built-in models and their weights lie."""
    return Path(str(resources.files("sslbench.baselines")))


def baseline_files() -> dict[str, Path]:
    """The file of each built-in model, by its name, in alphabetical order."""
    files = {path.stem.replace("_", "-"): path for path in baselines_folder().glob("[!_]*.py")}
    return dict(sorted(files.items()))


def runnable_source(file: Path) -> bytes:
    """The code to run for a model file: its own, unless it is a copy of a file of 0.1.0."""
    source = file.read_bytes()
    stem = _RELEASED.get(hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest())
    return source if stem is None or _is_ours(file) else _reference(stem)


def lasting_source(file: Path) -> bytes:
    """What `train` stores as ``model.py``: a user's file as it is, or a reference to our own."""
    return _reference(file.resolve().stem) if _is_ours(file) else runnable_source(file)


def lasting_hash(sha256: str) -> str:
    """The hash of `lasting_source` for a hash that ``training.json`` holds of its ``model.py``.

    By it, a run that 0.1.0 began is known as the same run today.
    """
    stem = _RELEASED.get(sha256)
    return sha256 if stem is None else hashlib.sha256(_reference(stem)).hexdigest()


def _is_ours(file: Path) -> bool:
    return any(file.samefile(ours) for ours in [*baseline_files().values(), _CORNERED])


def _reference(stem: str) -> bytes:
    package = "sslbench.papers.data" if stem == _CORNERED.stem else "sslbench.baselines"
    return _REFERENCE.format(module=f"{package}.{stem}").encode()
