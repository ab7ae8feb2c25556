"""The rows of the table."""

from dataclasses import dataclass

ROWS = ("rows", (1_000, 100_000, 1_000_000))
FEW_AND_MANY_ROWS = ("rows", (1_000, 1_000_000))
RUNS = ("runs", (100, 1_000))
STATES = ("states", (2, 12))
CELLS = ("cells", (10_000, 100_000))
EQUATIONS = ("equations", (20, 200))


@dataclass(frozen=True)
class Case:
    """`arguments` follow `python`, with {size} and {step} = 100 / size. A self-timed case prints seconds."""

    name: str
    arguments: str
    kind: str = ""
    sizes: tuple[int, ...] = (0,)
    self_timed: bool = False


def build_command_cases(name: str, arguments: str, *inputs: tuple[str, tuple[int, ...]]) -> list[Case]:
    return [Case(f"verode {name}", f"-m verode {arguments}", *size_spec) for size_spec in inputs or [()]]


def build_call_cases(name: str, *inputs: tuple[str, tuple[int, ...]]) -> list[Case]:
    arguments = f"-m benchmarks.timings.calls {name.rpartition('.')[2]}"
    return [Case(f"{name}()", arguments, *size_spec, self_timed=True) for size_spec in inputs]


CASES = [
    *build_command_cases("--help", "--help"),
    *build_command_cases("discover", "discover data.csv", ROWS, RUNS, STATES),
    *build_command_cases("discover --no-track", "discover data.csv --no-track", ("rows", (1_000,))),
    *build_command_cases("discover --field", "discover field.npz --field u", CELLS),
    *build_command_cases("verify", "verify equations.txt data.csv", ROWS, RUNS, STATES),
    *build_command_cases(
        "simulate", "simulate model.json --x0 2,0 --until 100 --dt {step} --out forecast.csv", ROWS
    ),
    *build_command_cases("sweep", "sweep", ("runs", (10, 100))),
    *build_command_cases(
        "backbone train", "backbone train weights.safetensors --equations {size} --epochs 1", EQUATIONS
    ),
    Case("dvc repro vanderpol_discover", "-m dvc repro vanderpol_discover", "samples", (301, 3_001)),
    *build_call_cases("verode.discover", FEW_AND_MANY_ROWS),
    *build_call_cases("verode.verify", FEW_AND_MANY_ROWS),
    *build_call_cases("verode.discover_field", CELLS),
    *build_call_cases("verode.load", STATES),
    *build_call_cases("model.save", STATES),
    *build_call_cases("model.simulate", ROWS),
    *build_call_cases("model.bands", ROWS),
    *build_call_cases("model.forecast", CELLS),
]
