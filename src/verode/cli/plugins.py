"""Import the files that --plugin names. No settings file or model file can cause an import."""

import hashlib
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from verode.errors import InputError

if TYPE_CHECKING:
    from verode.discovery.settings import Settings


@dataclass(frozen=True)
class Plugins:
    """The objects that plug-in files add to a run. A Reduction registers itself, and is not listed."""

    paths: list[Path] = field(default_factory=list)
    proposers: list[Any] = field(default_factory=list)
    verifiers: list[Any] = field(default_factory=list)
    terms: list[Any] = field(default_factory=list)

    def create_settings(self, options: dict[str, Any]) -> "Settings":
        """Validate `options`, with the plug-ins' proposers and terms after those that they select."""
        from verode.presets import create_settings

        settings = create_settings(**options)
        additions = {"proposers": self.proposers, "terms": self.terms}
        extended = {name: (*getattr(settings, name), *added) for name, added in additions.items() if added}
        return create_settings(**(options | extended)) if extended else settings


@contextmanager
def load_plugins(paths: Sequence[Path] | None) -> Iterator[Plugins]:
    """Import each file once.

    Raises:
        InputError: a file is unusable, or its code raised an exception, at import or inside the block.
    """
    plugins = Plugins()
    try:
        for path in paths or ():
            source = _read_source(path)
            if not any(path.samefile(loaded_path) for loaded_path in plugins.paths):
                plugins.paths.append(path)
                _add_exports(plugins, path, _import_source(source, path))
        yield plugins
    except (Exception, SystemExit) as error:
        location = _find_error_location(error, plugins.paths)
        if location is None:
            raise
        raise InputError(f"Plug-in {location}: {_format_exception(error)}") from error


def _read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"The plug-in {path} cannot be read: {error.strerror}.") from error


def _import_source(source: bytes, path: Path) -> ModuleType:
    try:
        code = compile(source, str(path), "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:  # Python 3.11 raises ValueError for a null byte.
        line_number = getattr(error, "lineno", None) or 1
        raise InputError(f"Plug-in {path}, line {line_number}: {_format_exception(error)}") from error
    # The prefix keeps a file such as random.py from shadowing a module, and the digest separates versions.
    stem = re.sub(r"\W", "_", path.stem, flags=re.ASCII)
    module = ModuleType(f"verode_plugin_{stem}_{hashlib.sha256(source).hexdigest()[:8]}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    exec(code, vars(module))
    return module


def _add_exports(plugins: Plugins, path: Path, module: ModuleType) -> None:
    proposers = _get_export(module, path, "PROPOSERS", _is_proposer, "objects with propose(problem, rng)")
    verifiers = _get_export(
        module,
        path,
        "VERIFIERS",
        _is_verifier,
        "objects with verify(candidate, data), and functions of a Model",
    )
    terms = _parse_terms(module, path)
    if not (proposers or verifiers or terms or any(map(_is_external_reduction, vars(module).values()))):
        raise InputError(
            f"The plug-in {path} adds nothing. It must define a non-empty list PROPOSERS, VERIFIERS or "
            "TERMS, or a subclass of verode.Reduction that sets `kind`."
        )
    plugins.proposers.extend(proposers)
    plugins.verifiers.extend(verifiers)
    plugins.terms.extend(terms)


def _get_export(
    module: ModuleType, path: Path, name: str, is_valid: Callable[[Any], bool], expected: str
) -> Sequence[Any]:
    entries = vars(module).get(name, [])
    if not isinstance(entries, list | tuple):
        raise InputError(f"Plug-in {path}: {name} must be a list, and is of type {type(entries).__name__}.")
    for index, entry in enumerate(entries):
        if isinstance(entry, type):
            raise InputError(
                f"Plug-in {path}: {name}[{index}] is a class. Give an instance: {entry.__name__}()."
            )
        if not is_valid(entry):
            raise InputError(f"Plug-in {path}: {name}[{index}] is {entry!r:.80}. {name} takes {expected}.")
    return entries


def _parse_terms(module: ModuleType, path: Path) -> Sequence[Any]:
    from verode.terms.families import parse_term_families

    entries = _get_export(module, path, "TERMS", _is_term, "formulas and verode.TermFamily objects")
    try:
        return parse_term_families(entries)
    except InputError as error:
        raise InputError(f"Plug-in {path}: TERMS: {error}") from error


def _is_proposer(entry: Any) -> bool:
    return _accepts_arguments(getattr(entry, "propose", None), 2)


def _is_verifier(entry: Any) -> bool:
    return _accepts_arguments(getattr(entry, "verify", None), 2) or _accepts_arguments(entry, 1)


def _is_term(entry: Any) -> bool:
    from verode.terms.families import TermFamily

    return isinstance(entry, TermFamily | str | dict)


def _is_external_reduction(value: Any) -> bool:
    if not isinstance(value, type) or value.__module__.startswith("verode."):
        return False
    from verode.reduce.base import Reduction

    return issubclass(value, Reduction) and hasattr(value, "kind")


def _accepts_arguments(function: Any, argument_count: int) -> bool:
    """A call with the wrong arguments fails outside the plug-in's frames, where no line could be named."""
    try:
        inspect.signature(function).bind(*[None] * argument_count)
    except TypeError:
        return False
    except ValueError:  # A compiled function may have no signature.
        return True
    return True


def _find_error_location(error: BaseException, paths: Sequence[Path]) -> str | None:
    """The file and line of the innermost frame that is in one of `paths`."""
    file_names = {str(path) for path in paths}
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in file_names:
            return f"{frame.filename}, line {frame.lineno}, in {frame.name}"
    return None


def _format_exception(error: BaseException) -> str:
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
