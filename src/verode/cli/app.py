"""The commands, and the exit status of each kind of error."""

import atexit
import gc
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from verode.cli.discover import discover_equations
from verode.cli.fetch import fetch_backbone
from verode.cli.simulate import simulate_model
from verode.cli.sweep import run_sweep
from verode.cli.terminal import EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_SUCCESS, print_message
from verode.cli.train import train_backbone
from verode.cli.verify import verify_equations
from verode.errors import InputError

app = App(
    name="verode",
    help="Verified differential equations from trajectories and field snapshots.",
    help_epilogue="Exit status: 0 verified; 3 ran, but nothing was verified; 2 bad input.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
backbone_app = App(name="backbone", help="Train or fetch a pretrained proposer.", sort_key=4)
app.command(discover_equations, name="discover", sort_key=0)
app.command(verify_equations, name="verify", sort_key=1)
app.command(simulate_model, name="simulate", sort_key=2)
app.command(run_sweep, name="sweep", sort_key=3)
app.command(backbone_app)
backbone_app.command(train_backbone, name="train")
backbone_app.command(fetch_backbone, name="fetch")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status.

    Args:
        arguments: the command line after `verode`. None reads sys.argv, and tunes the garbage collector
            for a process that exits afterwards.
    """
    if arguments is None:
        # Imported objects are never freed. Scanning them during the imports, and at exit, costs seconds.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        return app(arguments, exit_on_error=False, print_error=False) or EXIT_SUCCESS
    except CycloptsError as error:
        error.verbose = False
        command = " ".join(["verode", *(error.command_chain or ())])
        print_message(f"Error: {error}\nSee `{command} --help`.")
    except InputError as error:
        print_message(f"Error: {error}")
    except OSError as error:
        print_message(f"Error: {error.filename or 'a file'}: {error.strerror or error}.")
    except MemoryError as error:
        print_message(
            f"Error: there is not enough memory. {error}\nUse less data, or request fewer time points."
        )
    except KeyboardInterrupt:
        print_message("Interrupted.")
        return EXIT_INTERRUPTED
    return EXIT_BAD_INPUT
