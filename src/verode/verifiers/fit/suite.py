"""Build the absolute tests of the fit."""

from verode.arrays import Floats
from verode.refine.shooting import MultipleShootingProblem
from verode.verifiers.base import Verifier
from verode.verifiers.fit.corrections import CorrectionFinder
from verode.verifiers.fit.explained_variance import ExplainedVarianceVerifier
from verode.verifiers.fit.forecast import ForecastVerifier
from verode.verifiers.fit.interval import IntervalVerifier
from verode.verifiers.fit.segment_fits import LongSegmentFitter
from verode.verifiers.fit.structure import ResidualStructureVerifier
from verode.verifiers.settings import VerifierSettings


def build_fit_verifiers(
    problem: MultipleShootingProblem, guess: Floats, settings: VerifierSettings, fits_constants: bool
) -> list[Verifier]:
    """On the segments and the noise of `problem`. `guess`, (samples, states), gives their initial states."""
    fitter = LongSegmentFitter(problem, guess, settings)
    return [
        ExplainedVarianceVerifier(fitter, settings),
        IntervalVerifier(fitter, settings),
        ForecastVerifier(fitter, settings, fits_constants),
        ResidualStructureVerifier(fitter, CorrectionFinder(problem.data, settings), settings),
    ]
