from .build.importing import import_recordings as import_recordings
from .build.making import make_dataset as make_dataset
from .build.stream import stream as stream
from .core.errors import UserError as UserError
from .dataset.export import export as export
from .dataset.reader import open_dataset as open_dataset
from .dataset.verify import verify as verify
from .leaderboard.check import check_leaderboard as check_leaderboard
from .leaderboard.entries import submit as submit
from .leaderboard.site import build_leaderboard as build_leaderboard
from .live.listen import listen as listen
from .live.locate import locate as locate
from .papers.reproduce import reproduce as reproduce
from .recipe.loading import load_recipe as load_recipe
from .reports.inspection import inspect as inspect
from .reports.result_page import report as report
from .scoring.comparison import compare as compare
from .scoring.evaluation import evaluate as evaluate
from .scoring.result import load_result as load_result
from .training.trainer import train as train

__version__: str
