"""A result's images, drawn once for the report, the notebook and the MLflow run."""

from weakref import WeakKeyDictionary

from verode.report.excerpts import select_excerpts, select_free_run_excerpts
from verode.report.outcome import Outcome, get_dynamics, get_field_discovery
from verode.report.plots import plot_portraits, plot_rivals, plot_rollouts
from verode.report.style import apply_style, encode_png

_image_cache: WeakKeyDictionary[object, dict[str, bytes]] = WeakKeyDictionary()


def render_figures(found: Outcome) -> dict[str, bytes]:
    """Images by name: rollouts.png, portraits.png and, if they apply, test.png, rivals.png and field.gif."""
    if found not in _image_cache:
        _image_cache[found] = _draw_figures(found)
    return _image_cache[found]


@apply_style()
def _draw_figures(found: Outcome) -> dict[str, bytes]:
    dynamics = get_dynamics(found)
    excerpts = select_excerpts(dynamics)
    images = {
        "rollouts.png": encode_png(
            plot_rollouts(dynamics.data, excerpts, found.noise_model.discounted_cells)
        ),
        "portraits.png": encode_png(plot_portraits(dynamics, excerpts)),
    }
    if (test := dynamics.test) and test.free_run.rollouts:
        test_excerpts = select_free_run_excerpts(dynamics.best.system, test.free_run)
        images["test.png"] = encode_png(
            plot_rollouts(test.free_run.data, test_excerpts, test.discounted_cells)
        )
    if dynamics.rivals and dynamics.telling_start:
        images["rivals.png"] = encode_png(plot_rivals(dynamics, dynamics.telling_start, excerpts[0].run))
    if field := get_field_discovery(found):
        from verode.report.animation import render_animation

        images["field.gif"] = render_animation(field)
    return images
