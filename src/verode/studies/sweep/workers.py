"""Where trials run: one after another in this process, or on the workers of a Dask scheduler."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager

from verode.errors import InputError
from verode.redaction import describe_error, redact_address
from verode.studies.sweep.plan import Choice
from verode.studies.sweep.trial import Objective, TrialResult, run_trial

CONNECT_TIMEOUT_SECONDS = 10
# Takes choices by trial number, and yields each number with its result as the trial finishes.
Workers = Callable[[Mapping[int, Choice]], Iterator[tuple[int, TrialResult]]]


@contextmanager
def open_workers(
    objective: Objective, scheduler: str | None, progress: Callable[[str], None]
) -> Iterator[Workers]:
    """Connect to the Dask `scheduler` or, if it is None, run trials in this process."""
    if scheduler is None:
        yield lambda choices: ((number, run_trial(objective, choice)) for number, choice in choices.items())
        return
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise InputError("A scheduler needs dask.distributed: pip install 'dask[distributed]'.") from error
    address = redact_address(scheduler)
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}: {describe_error(error, scheduler)}. "
            "Start one, or leave the address out."
        ) from None  # A traceback would print the cause, which can quote credentials.

    def run_on_cluster(choices: Mapping[int, Choice]) -> Iterator[tuple[int, TrialResult]]:
        trial_numbers = {
            client.submit(run_trial, objective_future, choice, pure=False): number
            for number, choice in choices.items()
        }
        for future in as_completed(trial_numbers, loop=client.loop):
            try:
                result = future.result()
            except KilledWorker as error:  # several workers in turn died while they ran this trial
                result = TrialResult.from_error(error)
            except CancelledError:
                raise InputError(
                    f"The scheduler at {address!r} closed the connection. Run the sweep again to resume it."
                ) from None
            yield trial_numbers[future], result

    with client:
        if not client.nthreads():
            progress(f"Waiting for a worker to join {address}")
        # A task rather than scattered data: it is sent once, and outlives the worker that holds it.
        objective_future = client.submit(lambda: objective, pure=False)
        yield run_on_cluster
