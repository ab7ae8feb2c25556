"""`verode backbone train`."""

import shutil
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from verode.cli.terminal import print_message, print_result

PositiveCount = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]


def train_backbone(
    out: Path, *, seed: int = 0, equations: PositiveCount = None, epochs: PositiveCount = None
) -> None:
    """Train the bundled transformer from scratch, on synthetic equations.

    Parameters
    ----------
    out
        The file for the weights. The same command resumes an interrupted training.
    seed
        The seed of the synthetic equations and of the training.
    equations
        The number of training equations. Default: as for the bundled weights.
    epochs
        The number of epochs. Default: as for the bundled weights.
    """
    from verode.backbone import training
    from verode.files import find_backup_path

    if out.is_file():
        backup_path = shutil.copy(out, find_backup_path(out))
        print_message(f"The existing weights were copied to {backup_path}.")
    sizes = {"equations": equations, "epochs": epochs}
    overrides: dict[str, Any] = {name: size for name, size in sizes.items() if size}
    training.train_network(out, seed=seed, progress=print_message, **overrides)
    print_result(f"Saved the weights in {out}.")
