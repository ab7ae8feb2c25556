"""Open a saved model of either kind."""

import os
from typing import TYPE_CHECKING

from verode.model.model import Model
from verode.model.storage import read_model_file

if TYPE_CHECKING:
    from verode.fields.model import FieldModel


def load(path: str | os.PathLike[str]) -> "Model | FieldModel":
    """Open a saved model, of trajectories or of a field.

    Args:
        path: a model.json file.
    """
    stored = read_model_file(path)
    if isinstance(stored, dict) and "reduction" in stored:
        from verode.fields.model import FieldModel

        return FieldModel.from_dict(stored)
    return Model.from_dict(stored)
