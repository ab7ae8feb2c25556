"""A sweep whose fourth trial blocks until the file `continue` exists, so that a test can kill it.

python sweep_driver.py DIRECTORY [SCHEDULER]
"""

import os
import sys
import time
from pathlib import Path

from verode.studies.sweep import Outcome, Plan, run_sweep

root = Path(sys.argv[1])


def evaluate_choice(choice, directory):
    (root / f"started-{choice['x']}-{os.getpid()}").touch()
    while choice["x"] == 3 and not (root / "continue").exists():
        time.sleep(0.05)
    (directory / "choice.txt").write_text(str(choice["x"]))
    return Outcome((choice["x"] - 2) ** 2, {"pid": os.getpid()})


plan = Plan.of({"space": {"x": list(range(6))}})
scheduler = sys.argv[2] if len(sys.argv) > 2 else None
run_sweep(root.name, plan, evaluate_choice, root=root, context={}, scheduler=scheduler)
