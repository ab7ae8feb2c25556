"""An autoencoder and an equation trained together, with differentiable surrogates of the verifiers.

Gradients update the coordinates and the coefficients. Every epoch the terms are selected again, with a
penalty that starts high: the encoder first absorbs all that a change of coordinates can, and only the rest
needs a term. A rollout step is one RK4 step over `stride` samples, and a window is a few consecutive steps.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from verode.arrays import Floats, Ints
from verode.data.gaps import compute_median_step, find_gaps
from verode.data.trajectories import Run
from verode.errors import InputError
from verode.reduce.autoencoder.library import build_library, eliminate_groups, evaluate_factor_table
from verode.reduce.autoencoder.network import STEPS_PER_EPOCH, Network
from verode.reduce.autoencoder.options import JointTrainingOptions
from verode.regression.integral_form import IntegralForm, build_polynomial_quadrature

_STEPS_PER_WINDOW = 3
# A rollout step changes the field by this fraction of its fluctuation: on a circle, radians.
_STEP_ANGLE = 0.5
# In typical rollout steps. RK4 is inaccurate over a longer one, as in a coarsely sampled run.
_MAX_STEP_RATIO = 2.0
_MIN_GAP_RATIO = 4.0
_INITIAL_TERM_PENALTY = 0.01
# In fractions of the training: the surrogate losses gain their weight, then nonlinear terms may enter.
_SURROGATE_RAMP, _PENALTY_DECAY = (0.05, 0.3), (0.4, 0.75)
_MAX_REGRESSION_ROWS = 20_000
_MAX_GRADIENT_NORM = 0.5
# In radii of the data: where the vector field must not point outwards.
_BOUNDEDNESS_RADIUS = 2.0
# An early equation may diverge within a step, and its gradient must not.
_MAX_COORDINATE = 10.0
_BOUNDEDNESS_WEIGHT = 0.01
_WHITENING_WEIGHT = 0.1


class JointNetwork(Network):
    """A Network with a polynomial equation. Time is scaled so that a typical step lasts _STEP_ANGLE.

    Attributes:
        coefficients: (state monomials, parameter monomials, latent).
        kept: of the same shape, 1 for a selected term and 0 for any other.
    """

    options: JointTrainingOptions
    kept: Tensor
    factor_selector: Tensor
    times: Tensor
    parameter_monomials: Tensor

    def __init__(self, runs: Sequence[Run], options: JointTrainingOptions) -> None:
        super().__init__(runs, options)
        max_length = max(map(len, runs))
        if max_length <= _STEPS_PER_WINDOW:
            raise InputError(f"Joint learning needs a run of more than {_STEPS_PER_WINDOW} snapshots.")
        self.first_surrogate_step = round(_SURROGATE_RAMP[0] * options.steps)
        self.stride = _choose_stride(runs, (max_length - 1) // _STEPS_PER_WINDOW)
        median_step = compute_median_step(runs)
        time_unit = float(self.stride * median_step / _STEP_ANGLE)
        run_times = [(run.t - run.t[0]) / time_unit for run in runs]
        self.window_starts = _select_window_starts(run_times, self.stride)
        self.regression_rows = _select_regression_rows(run_times, self.window_starts, self.stride)
        self.integral_form = IntegralForm.from_intervals(
            build_polynomial_quadrature(run_times, node_count=2),
            self.regression_rows,
            self.regression_rows + self.stride,
        )

        conditions = self.conditions.double().numpy()
        distinct_conditions = np.unique(conditions, axis=0)
        self.state_factors, parameter_factors = build_library(
            options.rank, distinct_conditions, options.degree
        )
        shape = (len(self.state_factors), len(parameter_factors), options.rank)
        self.coefficients = nn.Parameter(torch.zeros(shape))
        self.register_buffer("kept", torch.zeros(shape))
        buffers = {
            # Multiplying by this selects every monomial's factors, faster than indexing does.
            "factor_selector": np.eye(options.rank + 1, dtype=np.float32)[:, self.state_factors.T.ravel()],
            "times": np.concatenate(run_times),
            "parameter_monomials": evaluate_factor_table(parameter_factors, conditions).astype(np.float32),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.from_numpy(values), persistent=False)

    @property
    def term_penalty(self) -> float:
        progress = self._compute_progress(_PENALTY_DECAY)
        return _INITIAL_TERM_PENALTY ** (1 - progress) * self.options.price**progress

    def on_train_batch_start(self, *_: Any) -> None:
        # By the step's number: Lightning's epoch hooks do not all fire after a resume.
        elapsed_steps = self.global_step - self.first_surrogate_step
        if elapsed_steps >= 0 and elapsed_steps % STEPS_PER_EPOCH == 0:
            self._update_terms(self.term_penalty)

    def on_before_optimizer_step(self, _: Any) -> None:
        nn.utils.clip_grad_norm_(self.parameters(), _MAX_GRADIENT_NORM, foreach=True)

    def compute_losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        starts = rng.choice(self.window_starts, max(2, self.options.batch // (_STEPS_PER_WINDOW + 1)))
        rows = torch.from_numpy(_get_window_rows(starts, self.stride)).to(self.device)
        latent = self.encode_rows(rows)
        losses = {
            "reconstruction": self.compute_reconstruction_loss(latent, rows),
            "spread": _WHITENING_WEIGHT * _compute_whitening_loss(latent),
        }
        if self.global_step >= self.first_surrogate_step:
            weight = self.options.closure * self._compute_progress(_SURROGATE_RAMP)
            losses |= {name: weight * loss for name, loss in self._compute_surrogates(latent, rows).items()}
        return losses

    def export_attributes(self) -> dict[str, Any]:
        self._update_terms(self.options.price)
        is_kept = self.kept.any(dim=1).bool().numpy()
        return super().export_attributes() | {
            # The whitening loss nearly standardises the coordinates. Completing that would add terms.
            "latent_means": np.zeros(self.options.rank),
            "latent_scales": np.ones(self.options.rank),
            "terms": tuple(self.state_factors[column] for column in is_kept.T),
        }

    def _compute_progress(self, phase: tuple[float, float]) -> float:
        """0 before the phase and 1 after it."""
        return float(np.interp(self.global_step / self.options.steps, phase, (0, 1)))

    def _compute_surrogates(self, latent: Tensor, rows: Tensor) -> dict[str, Tensor]:
        """latent: (windows, steps + 1, latent), the encoded samples `rows` of each window."""
        parameter_monomials = self.parameter_monomials[rows[:, 0]]
        constants = torch.einsum("wp,spk->wsk", parameter_monomials, self.coefficients * self.kept)
        durations = self.times[rows].diff(dim=1).float()[..., None]
        # Each pass advances every rollout by one step, so pass k holds those that began k steps earlier.
        forecast, errors = latent, []
        for step in range(_STEPS_PER_WINDOW):
            forecast = self._take_rk4_step(forecast[:, :-1], constants, durations[:, step:])
            errors.append(2 * nn.functional.huber_loss(forecast, latent[:, step + 1 :], delta=_STEP_ANGLE))
        radius = _BOUNDEDNESS_RADIUS * latent.detach().norm(dim=-1).max()
        probes = radius * nn.functional.normalize(latent.detach(), dim=-1)
        growth_rates = (probes * self._evaluate_rhs(probes, constants)).sum(dim=-1) / probes.square().sum(
            dim=-1
        )
        # Errors are relative to the variance, or shrinking the coordinates would minimise them all.
        variance = latent.flatten(0, 1).var(dim=0).mean()
        squared_norms = (self.coefficients * self.kept).square().sum(dim=1)
        return {
            "length": self.term_penalty * torch.log1p(squared_norms / self.term_penalty).sum(),
            "local": errors[0] / (variance * _STEP_ANGLE**2),
            "rollout": errors[-1] / variance,
            "bounded": _BOUNDEDNESS_WEIGHT * growth_rates.relu().square().mean(),
        }

    def _evaluate_rhs(self, z: Tensor, constants: Tensor) -> Tensor:
        """z: (windows, points, latent). constants: (windows, state monomials, latent)."""
        padded = nn.functional.pad(z.clamp(-_MAX_COORDINATE, _MAX_COORDINATE), (1, 0), value=1.0)
        monomials, *factors = (padded @ self.factor_selector).split(len(self.state_factors), dim=-1)
        for factor in factors:
            monomials = monomials * factor
        return monomials @ constants

    def _take_rk4_step(self, z: Tensor, constants: Tensor, h: Tensor) -> Tensor:
        k1 = self._evaluate_rhs(z, constants)
        k2 = self._evaluate_rhs(torch.addcmul(z, h, k1, value=0.5), constants)
        k3 = self._evaluate_rhs(torch.addcmul(z, h, k2, value=0.5), constants)
        k4 = self._evaluate_rhs(torch.addcmul(z, h, k3), constants)
        return torch.addcmul(z, h, k1 + k4 + 2 * (k2 + k3), value=1 / 6)

    @torch.no_grad()
    def _update_terms(self, penalty: float) -> None:
        """If the terms stay, so do their coefficients: RK4 is more accurate than the trapezoid rule."""
        selected = torch.from_numpy(self._select_terms(penalty)).to(self.coefficients)
        if not torch.equal(selected != 0, self.kept != 0):
            self.coefficients.copy_(selected)
            self.kept.copy_(selected != 0)

    def _select_terms(self, penalty: float) -> Floats:
        """Sparse coefficients, by regression in integral form."""
        z, rows = self.encode_all().double().cpu().numpy(), self.regression_rows
        parameter_monomials = self.parameter_monomials.double().cpu().numpy()[rows]
        integrals = self.integral_form.integral @ evaluate_factor_table(self.state_factors, z)
        columns = (integrals[:, :, None] * parameter_monomials[:, None]).reshape(len(rows), -1)
        changes = self.integral_form.change @ z
        # A monomial of the states is kept or dropped with all of its dependence on the parameters.
        groups = np.eye(len(self.state_factors), dtype=bool).repeat(parameter_monomials.shape[1], axis=1)
        degrees = np.count_nonzero(self.state_factors, axis=1)
        penalties = penalty * np.mean(changes**2) * len(rows) * np.maximum(1, degrees)
        if not self._compute_progress(_PENALTY_DECAY):
            # Nonlinear terms fitted to coordinates that are still distorted would destabilise the training.
            groups, penalties = groups[degrees <= 1], penalties[degrees <= 1]
        coefficients = [eliminate_groups(columns, change, groups, penalties) for change in changes.T]
        return np.stack(coefficients, axis=-1).reshape(self.coefficients.shape)


def _compute_whitening_loss(latent: Tensor) -> Tensor:
    """The squared distance of the coordinates from zero mean and unit covariance."""
    points = latent.flatten(0, 1)
    identity = torch.eye(points.shape[1], device=points.device)
    # The product of two halves of the batch is not biased by the batch's sampling noise.
    deviations = [
        torch.cat([half.mean(dim=0, keepdim=True), half.T @ half / len(half) - identity])
        for half in points.chunk(2)
    ]
    return (deviations[0] * deviations[1]).sum()


def _choose_stride(runs: Sequence[Run], max_stride: int) -> int:
    """The number of samples over which the field changes by about _STEP_ANGLE."""
    energy = sum(np.sum((run.x - run.x.mean(axis=0)) ** 2) for run in runs) / sum(map(len, runs))
    stride = 1
    while stride < max_stride:
        changes = np.concatenate([np.sum((run.x[stride:] - run.x[:-stride]) ** 2, axis=1) for run in runs])
        if changes.mean() >= _STEP_ANGLE**2 * energy:
            break
        stride = min(max_stride, stride + 1 + stride // 4)
    return stride


def _get_window_rows(starts: Ints, stride: int) -> Ints:
    """(windows, steps + 1)."""
    return starts[:, None] + stride * np.arange(_STEPS_PER_WINDOW + 1)


def _select_window_starts(run_times: Sequence[Floats], stride: int) -> Ints:
    """The first rows of the windows that lie within one run, and whose steps are short enough for RK4."""
    offsets = np.cumsum([0, *map(len, run_times[:-1])])
    span = _STEPS_PER_WINDOW * stride
    starts = np.concatenate([i + np.arange(len(t) - span) for i, t in zip(offsets, run_times, strict=True)])
    max_steps = np.diff(np.concatenate(run_times)[_get_window_rows(starts, stride)]).max(axis=1)
    return starts[max_steps <= _MAX_STEP_RATIO * np.median(max_steps)]


def _select_regression_rows(run_times: Sequence[Floats], starts: Ints, stride: int) -> Ints:
    """A subsample of `starts` whose first step crosses no gap, unless every one does."""
    is_gap = np.concatenate([np.append(False, find_gaps(t, _MIN_GAP_RATIO)) for t in run_times])
    gap_counts = np.cumsum(is_gap)
    is_gapless = gap_counts[starts + stride] == gap_counts[starts]
    rows = starts[is_gapless] if is_gapless.any() else starts
    return rows[:: 1 + len(rows) // _MAX_REGRESSION_ROWS]
