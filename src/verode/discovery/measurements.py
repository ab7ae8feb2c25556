"""Prepare the measurements of a discovery, and report what it assumed of them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from verode.data.estimation import EstimationData
from verode.data.noise_model import NoiseModel
from verode.data.screening import Measurements, drop_noise_columns, screen_measurements
from verode.data.trajectories import Trajectories
from verode.discovery.settings import Settings
from verode.equations import System, parse_systems
from verode.errors import InputError
from verode.refine.diagnostics import describe_noise


def prepare_measurements(
    data: Trajectories,
    preprocess: Callable[[Trajectories], Trajectories],
    settings: Settings,
    systems: Sequence[System] = (),
) -> Measurements:
    """Screen and preprocess `data`. A noise-only column stays if `systems` or the settings involve it."""
    measurements = screen_measurements(data, settings.noise)
    # An outlier can hide an angle's wrapping or imitate it, and a wrap can look like an outlier.
    preprocessed = preprocess(measurements.bounded_data)
    if preprocessed is not measurements.bounded_data:
        alternative = screen_measurements(preprocess(data), settings.noise)
        is_better = len(alternative.discounted_cells) < len(measurements.discounted_cells)
        measurements = alternative if is_better else replace(measurements, bounded_data=preprocessed)
    return drop_noise_columns(measurements, settings.noise, _find_required_states(data, settings, systems))


def build_noise_model(measurements: Measurements, data: EstimationData | None) -> NoiseModel:
    """`data` holds the noise that is reported. Without it, only the cells and columns are."""
    states = describe_noise(data) if data else {}
    cells = sorted(measurements.discounted_cells, key=lambda cell: (cell.run, cell.time))
    return NoiseModel(states, tuple(cells), measurements.noise_columns)


def _find_required_states(data: Trajectories, settings: Settings, systems: Sequence[System]) -> set[str]:
    symbols, text = data.symbols, " ".join([settings.knowledge.model_dump_json(), *settings.equations])
    words = set(re.findall(r"\w+", text))
    required = {s for s in symbols.states if s in words or data.labels.get(s, s) in words}
    try:
        parsed = [
            s for equations in settings.equations for s in parse_systems(equations, symbols, data.labels)
        ]
    except InputError:  # They may be for the columns that remain. If not, they are refused later.
        parsed = []
    return required.union(*(system.symbols.states for system in (*systems, *parsed)))
