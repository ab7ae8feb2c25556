"""Extend the decoder to a new parameter value, from snapshots whose times are unknown."""

from dataclasses import replace

import numpy as np

from verode.arrays import Floats
from verode.data.fields import Snapshots
from verode.errors import InputError
from verode.reduce.manifold.decoder import NEGLIGIBLE_ERROR
from verode.reduce.manifold.features import evaluate_features
from verode.reduce.manifold.reduction import Manifold
from verode.regression.least_squares import solve_normal_equations
from verode.threads import limit_blas_threads


def extend_manifold(manifold: Manifold, snapshots: Snapshots, parameters: Floats) -> Manifold:
    """Add the decoder table that best reconstructs `snapshots`, and the POD modes that it needs.

    Args:
        manifold: the fitted reduction, whose encoder gives the snapshots' coordinates.
        snapshots: (samples, *grid), in any order, which cover the motion.
        parameters: (parameters,), the new value.
    """
    parameters, pod = np.asarray(parameters, float), manifold.pod
    if (manifold.values == parameters).all(axis=1).any():
        raise InputError(f"The reduction already has snapshots at {parameters}.")
    if len(snapshots) < 2 * len(manifold.exponents):
        raise InputError(f"A new value needs {2 * len(manifold.exponents)} snapshots, not {len(snapshots)}.")
    z = manifold.compress(snapshots, parameters)
    features = evaluate_features(z, manifold.pairs, manifold.exponents, manifold.bounds)
    with limit_blas_threads():
        centred = np.nan_to_num((np.asarray(snapshots) - pod.mean) * pod.metric).reshape(len(z), -1)
        patterns = solve_normal_equations(features, centred)
        old_basis = (pod.modes * pod.metric).reshape(pod.rank, -1)
        residuals = patterns - patterns @ old_basis.T @ old_basis
        energies, vectors = np.linalg.eigh(residuals @ residuals.T)
        is_kept = energies > NEGLIGIBLE_ERROR**2 * np.sum(patterns**2)
        new_scales = np.sqrt(energies[is_kept])
        new_basis = (vectors[:, is_kept] / new_scales).T @ residuals
        table = patterns @ np.vstack([old_basis, new_basis]).T
    new_modes = new_basis.reshape(-1, *pod.mean.shape) / np.where(pod.metric > 0, pod.metric, np.inf)
    modes = np.concatenate([pod.modes, new_modes.astype(pod.modes.dtype)])
    encoders = np.concatenate([manifold.encoders, manifold.interpolate_encoder(parameters)[None]])
    padded_decoders = np.pad(manifold.decoders, ((0, 0), (0, 0), (0, len(new_modes))))
    return replace(
        manifold,
        pod=replace(pod, modes=modes, scales=np.append(pod.scales, new_scales)),
        values=np.vstack([manifold.values, parameters]),
        encoders=np.insert(encoders, [pod.rank] * len(new_modes), 0.0, axis=1),
        decoders=np.concatenate([padded_decoders, table[None]]),
    )
