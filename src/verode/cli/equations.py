"""Read an EQUATIONS argument: the text itself, a text file, or a model.json."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from verode.errors import InputError

if TYPE_CHECKING:
    from verode.model.model import Model

_FILE_NAME = re.compile(r"[^=|;]*\.[A-Za-z]{2,4}")


@dataclass(frozen=True)
class GivenEquations:
    """Equations as text, with the model and the file that they were read from, if any."""

    text: str
    model: "Model | None" = None
    path: Path | None = None


def read_equations_argument(argument: str) -> GivenEquations:
    from verode import limits
    from verode.files import read_text_file
    from verode.model.model import Model
    from verode.model.storage import read_model_file
    from verode.results import resolve_model_path

    if not os.path.exists(argument):  # noqa: PTH110 - Path.exists raises for text longer than a file name
        if _FILE_NAME.fullmatch(argument):
            raise InputError(f"There is no file {argument}.")
        return GivenEquations(argument)
    path = resolve_model_path(Path(argument))
    if path.suffix.lower() == ".json":
        model = Model.from_dict(read_model_file(path))
        lines = (f"{state}' = {text}" for state, text in model.system.format_equations().items())
        return GivenEquations("\n".join(lines), model, path)
    remedy = "The equations come first, and then the data."
    max_file_bytes = 20 * limits.MAX_EQUATION_CHARACTERS
    limits.enforce_limit(path.stat().st_size, max_file_bytes, f"bytes in {path}", remedy)
    return GivenEquations(read_text_file(path), path=path)
