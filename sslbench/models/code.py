"""Running a model's code: its neighbours, its prints, its crashes and the files that it reads.

This keeps honest models from getting in each other's way. It is no sandbox.
"""

import ast
import hashlib
import os
import site
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib import machinery
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from sslbench.core import seeds
from sslbench.core.errors import UserError

# Libraries open these from C or Rust, where Python's audit hook does not see it.
_OPENED_NATIVELY = (".safetensors", ".onnx", ".h5", ".hdf5", ".keras", ".tflite", ".pt", ".pth")
_PACKAGE = Path(__file__).parents[1]
_watchers: list[set[Path]] = []


class ModelCode:
    """One model file with the modules beside it."""

    def __init__(self, file: Path) -> None:
        self.file = file.absolute()
        self.folder = self.file.parent
        self._read = {self.file}
        self._modules: dict[str, ModuleType] = {}
        self._places = [str(self.folder)]  # then also those that the model puts on `sys.path`
        self._neighbours = _importable(self.folder)
        _install_audit_hook()

    def execute(self) -> ModuleType:
        """Import the file under its own name, which numba's cache needs the same on each run."""
        module = ModuleType(f"sslbench_model_{seeds.key(str(self.file)):x}")
        module.__file__ = str(self.file)
        sys.modules[module.__name__] = module  # dataclasses and pickle look it up there
        with self.running("while it was imported"):
            exec(_FreshLoader("", str(self.file)).get_code(""), module.__dict__)
        return module

    @contextmanager
    def running(self, when: str) -> Iterator[None]:
        """Surround any call into the model. `when` ends the sentence "The model failed …"."""
        folder, outer_path = str(self.folder), list(sys.path)
        hidden = self._take_neighbours()
        sys.modules.update(self._modules)
        sys.path[:0] = self._places
        sys.path_importer_cache[folder] = machinery.FileFinder(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (_FreshLoader, machinery.SOURCE_SUFFIXES),
        )
        _watchers.append(self._read)
        try:
            with prints_to_stderr():
                yield
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            raise UserError(f"{self.file.name} failed {when}:\n{self._story(error)}") from error
        finally:
            _watchers.pop()
            self._take_places(outer_path)
            sys.path_importer_cache.pop(folder, None)
            self._modules = self._take_neighbours()
            sys.modules.update(hidden)

    def hashes(self, asked_for: Iterable[Path], options: Iterable[Any]) -> dict[str, str]:
        """The SHA-256 of each of `files`."""
        return {name: sha256(path) for name, path in self.files(asked_for, options).items()}

    def files(self, asked_for: Iterable[Path], options: Iterable[Any]) -> dict[str, Path]:
        """The model's code and each file that it has read, by name."""
        files = {path for path in self._read if not _is_installed(path) and path.is_file()}
        # Libraries that inspect the call stack, as torch does, read the program that started us.
        launcher = Path(getattr(sys.modules["__main__"], "__file__", "")).absolute()
        files = {_source_of(path) for path in files - {launcher}} | {self.file}
        for path in asked_for:
            inside = path.rglob("*") if path.is_dir() else [path]
            files |= {file for file in inside if file.is_file() and file.suffix != ".pyc"}
        files |= self._named_weights(files, [text for text in options if isinstance(text, str)])
        named: dict[str, Path] = {}
        for path in sorted({Path(os.path.normpath(file)) for file in files if file.is_file()}):
            # A result is published, so it does not tell where on the user's disk a file lay.
            beside = path.is_relative_to(self.folder)
            name = path.relative_to(self.folder).as_posix() if beside else f".../{path.name}"
            while name in named:
                name = f".../{name}"
            named[name] = path
        return dict(sorted(named.items()))

    def _named_weights(self, known: set[Path], texts: list[str]) -> set[Path]:
        """Files that the code or the options name, for libraries that open files unseen."""
        for source in (path for path in known if path.suffix == ".py" and path.is_file()):
            try:
                nodes = ast.walk(ast.parse(source.read_bytes()))
            except SyntaxError:  # it was read as data, not run
                continue
            texts += [
                n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str
            ]
        texts = [text for text in texts if 0 < len(text.encode(errors="replace")) < 250]
        places = [base / text for text in texts for base in (self.folder, Path.cwd())]
        places = [place for place in places if os.path.exists(place)]  # noqa: PTH110 (never raises)
        folders = {self.folder} | {place for place in places if place.is_dir()}
        found = {place for place in places if place.suffix in _OPENED_NATIVELY and place.is_file()}
        for suffix in _OPENED_NATIVELY:
            mentioned = any(text.endswith(suffix) for text in texts)
            if mentioned and not any(path.suffix == suffix for path in found | known):
                # The name is put together as the model runs, so any such file may be the one.
                found |= {path for folder in folders for path in folder.glob(f"*{suffix}")}
        return found

    def _take_places(self, outer_path: list[str]) -> None:
        """Put `sys.path` back, and keep for the model's next turn what it has added."""
        added = [place for place in sys.path if place not in outer_path + self._places]
        own = [place for place in added if not _is_installed(Path(place, "x").absolute())]
        sys.path[:] = outer_path + [place for place in added if place not in own]
        self._places += own
        self._neighbours.update(*(_importable(Path(place)) for place in own))

    def _take_neighbours(self) -> dict[str, ModuleType]:
        """Remove from `sys.modules`, and return, the modules named like those beside the model."""
        tops = {name for name in self._neighbours if name in sys.modules}
        tops -= {name for name in tops if _is_library(sys.modules[name])}
        names = [name for name in list(sys.modules) if name.split(".")[0] in tops] if tops else []
        return {name: sys.modules.pop(name) for name in names}

    def _story(self, error: BaseException) -> str:
        """The model's own lines that led to `error`, then the error."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            f"  {Path(frame.filename).name}, line {frame.lineno}, in {frame.name}: {frame.line}\n"
            for frame in frames
            if frame.filename == str(self.file)
            or (Path(frame.filename).is_absolute() and not _is_installed(Path(frame.filename)))
        ]
        return "".join(own[-5:] + traceback.format_exception_only(error)).rstrip()


class _FreshLoader(machinery.SourceFileLoader):
    """Cached bytecode misses an edit that keeps the file's size and is made within a second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def sha256(path: Path) -> str:
    """A file's hash, as ``sha256sum`` prints it."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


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


@cache
def _install_audit_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open":
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                _watchers[-1].add(Path(os.fsdecode(path)).absolute())

    sys.addaudithook(hook)


@cache
def _installed_folders() -> tuple[str, ...]:
    python = [Path(os.__file__).parent, *site.getsitepackages(), site.getusersitepackages()]
    system = ["/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share"]
    return tuple(f"{folder}{os.sep}" for folder in [_PACKAGE, *python, *system])


def _is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, a library or the system; versions speak for those."""
    return str(path).startswith(_installed_folders()) or path.suffix in (".nbi", ".nbc")


def _importable(folder: Path) -> set[str]:
    """The names of the modules and packages that may lie in `folder`."""
    paths = [path for path in folder.glob("*") if path.suffix in (".py", "")]
    return {path.stem for path in paths if path.stem.isidentifier()} - {"sslbench", "__main__"}


def _is_library(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", [])), None)
    return file is None or _is_installed(Path(file))


def _source_of(path: Path) -> Path:
    if path.parent.name == "__pycache__":
        return path.parent.parent / f"{path.name.split('.')[0]}.py"
    return path
