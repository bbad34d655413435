"""Make sound-localisation datasets, score models on them and publish the scores."""

from importlib import import_module
from typing import Any

from sslbench.files import place_library_caches

__version__ = "0.1.0"

place_library_caches()

# Imported on first use, so that `sslbench --help` waits for neither NumPy nor torch.
_API = {
    "UserError": "errors",
    "load_recipe": "recipe.loading",
    "make_dataset": "making.build",
    "import_recordings": "making.importing",
    "stream": "making.stream",
    "open_dataset": "dataset.reader",
    "verify": "dataset.verify",
    "export": "dataset.export",
    "inspect": "reports.inspection",
    "evaluate": "evaluation",
    "load_result": "scoring.result",
    "compare": "scoring.comparison",
    "report": "reports.result_page",
    "train": "training.trainer",
    "reproduce": "experiments.reproduce",
    "submit": "leaderboard.entries",
    "check_leaderboard": "leaderboard.check",
    "build_leaderboard": "leaderboard.site",
    "locate": "live.locate",
    "listen": "live.listen",
}
__all__ = list(_API)


def __getattr__(name: str) -> Any:
    if name not in _API:
        raise AttributeError(f"module 'sslbench' has no attribute {name!r}")
    return getattr(import_module(f"sslbench.{_API[name]}"), name)


def __dir__() -> list[str]:
    return __all__
