"""Running a model's code: its neighbours, its prints and its crashes.

This keeps honest models from getting in each other's way. It is no sandbox.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import machinery, util
from pathlib import Path
from types import CodeType, ModuleType

from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.models.baselines import lasting_source, runnable_source
from sslbench.models.provenance import FilesRead, is_installed

MODEL_FILE = "model.py"  # in a model's folder


class ModelCode:
    """One model file with the modules beside it."""

    def __init__(self, file: Path) -> None:
        self.file = file.absolute()
        self.folder = self.file.parent
        self.read = FilesRead(self.file)
        # What a trained folder holds as its `MODEL_FILE`: of ours, documented imports only.
        self.lasting_source = lasting_source(self.file)
        self._modules: dict[str, ModuleType] = {}  # its neighbours, between its turns
        self._places = [str(self.folder)]  # then also those that the model puts on `sys.path`
        self._neighbours = _importable(self.folder)

    def execute(self) -> ModuleType:
        """Import the file under its own name, which numba's cache needs the same on each run."""
        name = f"sslbench_model_{seeds.key(str(self.file)):x}"
        loader = _SourceLoader(name, str(self.file))
        spec = machinery.ModuleSpec(name, loader, origin=loader.path)
        spec.has_location = True
        module = sys.modules[name] = util.module_from_spec(spec)  # for dataclasses and pickle
        with self.running("while it was imported"):
            loader.exec_module(module)
        return module

    @contextmanager
    def running(self, when: str) -> Iterator[None]:
        """Surround any call into the model. `when` ends the sentence "The model failed …"."""
        try:
            with self._own_imports(), self.read.watching(), prints_to_stderr():
                yield
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            raise UserError(f"{self.file.name} failed {when}:\n{self._story(error)}") from error

    @contextmanager
    def _own_imports(self) -> Iterator[None]:
        """Make ``import utils`` give this model's neighbour, and no other model's.

        A private package name would not do: pickle and `importlib.import_module` ask for the plain
        one, and may do so in any call.
        """
        folder, outer_path = str(self.folder), list(sys.path)
        hidden = self._take_neighbours()
        sys.modules.update(self._modules)
        sys.path[:0] = self._places
        sys.path_importer_cache[folder] = machinery.FileFinder(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (_SourceLoader, machinery.SOURCE_SUFFIXES),
        )
        try:
            yield
        finally:
            self._take_places(outer_path)
            sys.path_importer_cache.pop(folder, None)
            self._modules = self._take_neighbours()
            sys.modules.update(hidden)

    def _take_places(self, outer_path: list[str]) -> None:
        """Put `sys.path` back, and keep for the model's next turn what it has added."""
        added = [place for place in sys.path if place not in outer_path + self._places]
        own = [place for place in added if not is_installed(Path(place, "x").absolute())]
        sys.path[:] = outer_path + [place for place in added if place not in own]
        self._places += own
        self._neighbours.update(*(_importable(Path(place)) for place in own))

    def _take_neighbours(self) -> dict[str, ModuleType]:
        """Remove from `sys.modules`, and return, the modules named like those beside the model."""
        imported = [name for name in self._neighbours if name in sys.modules]
        packages = {name for name in imported if not _is_library(sys.modules[name])}
        if not packages:
            return {}
        names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
        return {name: sys.modules.pop(name) for name in names}

    def _story(self, error: BaseException) -> str:
        """The model's own lines that led to `error`, then the error."""
        lines = []
        for frame in traceback.extract_tb(error.__traceback__):
            file = Path(frame.filename)
            if file == self.file or (file.is_absolute() and not is_installed(file)):
                lines.append(f"  {file.name}, line {frame.lineno}, in {frame.name}: {frame.line}\n")
        return "".join(lines[-5:] + traceback.format_exception_only(error)).rstrip()


class _SourceLoader(machinery.SourceFileLoader):
    """Cached bytecode misses an edit that keeps the file's size and is made within a second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(runnable_source(Path(self.path)), self.path)


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Keep stdout for results, also against compiled code and child processes."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _importable(folder: Path) -> set[str]:
    """The names of the modules and packages that may lie in `folder`."""
    paths = [path for path in folder.glob("*") if path.suffix in (".py", "")]
    return {path.stem for path in paths if path.stem.isidentifier()} - {"sslbench", "__main__"}


def _is_library(module: ModuleType) -> bool:
    if file := getattr(module, "__file__", None):
        return is_installed(Path(file))
    folders = list(getattr(module, "__path__", []))  # a built-in module has none
    return not folders or is_installed(Path(folders[0]))
