"""The source of reductions from outside verode, which a logged field model needs in order to load."""

import dataclasses
import logging
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_logger = logging.getLogger(__name__)


def copy_reduction_modules(reduction: Any, code_directory: Path) -> list[str]:
    """Copy each single-file module that defines an external class in `reduction` to `code_directory`.

    Returns:
        The names of the modules to import before the model is loaded. A module of a package is named but not
        copied, so its package must be installed there.
    """
    module_names = []
    for name in dict.fromkeys(_find_external_modules(reduction)):
        module = sys.modules.get(name)
        if module is None or name == "__main__":  # Importing a script would run its discovery again.
            _logger.warning(
                "The model's reduction is defined in a script or notebook, whose code is not logged. "
                "Define the class before loading the logged model, or move it to a module."
            )
            continue
        module_names.append(name)
        source_path = getattr(module, "__file__", None)
        if source_path and not module.__package__:
            code_directory.mkdir(exist_ok=True)
            shutil.copyfile(source_path, code_directory / f"{name}.py")
    return module_names


def _find_external_modules(value: Any) -> Iterator[str]:
    """The modules of a reduction, and of those that it contains, that are not verode's."""
    if isinstance(value, tuple | list):
        for item in value:
            yield from _find_external_modules(item)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            if field.init:
                yield from _find_external_modules(getattr(value, field.name))
        module_name = type(value).__module__
        if not module_name.startswith("verode."):
            yield module_name
