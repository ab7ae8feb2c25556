"""The reduction itself: POD, an affine encoder and a polynomial decoder, both functions of the parameters."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from verode.arrays import Floats, Ints
from verode.data.fields import Fields, Snapshots
from verode.data.trajectories import Run
from verode.errors import InputError
from verode.reduce.base import Reduction
from verode.reduce.manifold.features import evaluate_features
from verode.reduce.manifold.interpolation import Spline, select_spline
from verode.reduce.manifold.run_groups import RunGroup, apply_affine_map, group_runs
from verode.reduce.pod import Pod
from verode.regression.least_squares import solve_ridge
from verode.threads import limit_blas_threads

MAX_COORDINATES = 10
MIN_SNAPSHOTS_PER_VALUE, MIN_RUN_LENGTH = 12, 3
_ENCODER_DAMPING = 0.01


@dataclass(frozen=True, eq=False)
class Manifold(Reduction):
    """A few linear coordinates, of which the POD coefficients are polynomials.

    Attributes:
        pod: the basis.
        pairs: the number of oscillatory pairs, which are the first coordinates.
        values: (values, parameters), the parameter values of the fitted data.
        encoders: (values, modes + 1, coordinates), affine maps.
        decoders: (values, features, modes).
        exponents: (features, coordinates + 1), the decoder's monomials.
        bounds: (coordinates, 2), the range to which monomials of high degree are clipped.
        spline: interpolates the encoders and the decoders between the values.
        directions: (terms,), of the normal form that holds in the coordinates.
        powers: (terms, invariants), the exponents of that form.
        error: of decoded held-out snapshots, relative to the RMS fluctuation.
        noise: the part of `error` that is noise.
    """

    kind: ClassVar[str] = "manifold"
    pod: Pod
    pairs: int
    values: Floats
    encoders: Floats
    decoders: Floats
    exponents: Ints
    bounds: Floats
    spline: tuple[tuple[float, ...], str, int]
    directions: Ints
    powers: Ints
    error: float
    noise: float

    @classmethod
    def fit(cls, fields: Fields, *, rank: int = MAX_COORDINATES) -> Self:
        """Use as few coordinates as forecast held-out snapshots well, and at most `rank`."""
        from verode.reduce.manifold.alignment import fit_aligned_encoders
        from verode.reduce.manifold.basis import fit_signal_basis
        from verode.reduce.manifold.decoder import fit_final_decoder

        if not isinstance(rank, int | np.integer) or rank < 1:
            raise InputError(f"rank must be a whole number of at least 1, not {rank!r}.")
        with limit_blas_threads():
            pod, coefficients, noise = fit_signal_basis(fields)
            runs = [
                Run(run.t, x, run.parameters, np.empty((len(x), 0)), run.name)
                for run, x in zip(fields.runs, coefficients, strict=True)
            ]
            zero_field = pod.compress(np.zeros((1, *fields.grid), pod.mean.dtype))[0]
            groups = group_runs(runs, zero_field, noise)
            for group in groups:
                _check_snapshot_count(group, fields)
            encoders, form = fit_aligned_encoders(groups, rank)
            coordinates = [
                apply_affine_map(group.x, encoder) for group, encoder in zip(groups, encoders, strict=True)
            ]
            decoder = fit_final_decoder(groups, coordinates, form.pair_count)
            values = np.array([group.parameters for group in groups])
            spline = select_spline(
                values, decoder.tables, [decoder.evaluate_features(z) for z in coordinates]
            )
        return cls(
            pod=pod,
            pairs=form.pair_count,
            values=values,
            encoders=encoders,
            decoders=decoder.tables,
            exponents=decoder.exponents,
            bounds=decoder.bounds,
            spline=spline,
            directions=form.directions,
            powers=form.exponents,
            error=decoder.error,
            noise=noise,
        )

    def compress(self, snapshots: Snapshots, parameters: Floats | None = None) -> Floats:
        return apply_affine_map(self.pod.compress(snapshots), self.interpolate_encoder(parameters))

    def decompress(self, coordinates: Floats, parameters: Floats | None = None) -> Snapshots:
        features = evaluate_features(np.asarray(coordinates, float), self.pairs, self.exponents, self.bounds)
        decoder = np.tensordot(self._compute_spline_weights(parameters), self.decoders, 1)
        return self.pod.decompress(features @ decoder)

    def interpolate_encoder(self, parameters: Floats | None) -> Floats:
        """(modes + 1, coordinates): interpolated, with the smallest correction that inverts the decoder."""
        weights = self._compute_spline_weights(parameters)
        encoder, decoder = np.tensordot(weights, self.encoders, 1), np.tensordot(weights, self.decoders, 1)
        defect = np.tensordot(weights, self.decoders @ self.encoders[:, :-1], 1) - decoder @ encoder[:-1]
        gram = decoder[1:] @ decoder[1:].T
        penalty = _ENCODER_DAMPING**2 * np.trace(gram) + 1e-300
        correction = decoder[1:].T @ solve_ridge(gram, defect[1:], penalty)
        return encoder + np.vstack([correction, defect[0] - decoder[0] @ correction])

    def _compute_spline_weights(self, parameters: Floats | None) -> Floats:
        if len(self.values) == 1:
            return np.ones(1)
        value = np.asarray(() if parameters is None else parameters, float)
        parameter_count = self.values.shape[1]
        if value.shape != (parameter_count,):
            raise InputError(f"This reduction needs {parameter_count} parameter value(s), not {parameters}.")
        spline = Spline(*self.spline)
        if any(power != 1 and number <= 0 for power, number in zip(spline.powers, value, strict=True)):
            raise InputError(f"This reduction was fitted for positive parameters, and it was given {value}.")
        return spline.compute_weights(self.values, value)


def _check_snapshot_count(group: RunGroup, fields: Fields) -> None:
    if len(group.x) >= MIN_SNAPSHOTS_PER_VALUE and max(map(len, group.runs)) >= MIN_RUN_LENGTH:
        return
    assignments = [
        f"{name} = {value:g}" for name, value in zip(fields.parameters, group.parameters, strict=True)
    ]
    location = f" at {', '.join(assignments)}" if assignments else ""
    raise InputError(
        f"Too few snapshots{location}: {MIN_SNAPSHOTS_PER_VALUE} are needed, with {MIN_RUN_LENGTH} in one "
        'run. Add some, or pass reduction="pod".'
    )
