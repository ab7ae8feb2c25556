"""The data and the constraints of one discovery, in each of the forms that its steps read."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from verode import limits
from verode.data.downsampling import downsample_trajectories
from verode.data.estimation import EstimationData
from verode.data.noise import NoiseStructure
from verode.data.positions import add_velocities
from verode.data.trajectories import Run, Trajectories
from verode.data.windows import cut_windows
from verode.equations import System, parse_system
from verode.errors import InputError
from verode.refine.settings import FitSettings
from verode.terms.families import TermFamily
from verode.terms.knowledge import Knowledge
from verode.terms.prior import Prior
from verode.terms.settings import LibrarySettings


@dataclass(frozen=True, eq=False)
class DiscoveryProblem:
    """What a Proposer receives.

    Attributes:
        measurements: the user's trajectories, with NaN in place of outliers and dropouts.
        order: 2 takes their columns as positions, and adds a velocity for each as a hidden state.
        denoise: whether `reference_data` is smoothed.
        user_families: the terms that the user adds to the library.
        noise_structure: None takes the errors as independent and Gaussian.
    """

    measurements: Trajectories
    order: int = 1
    denoise: bool = True
    user_knowledge: Knowledge = field(default_factory=Knowledge)
    max_degree: int | None = None
    window_count: int = 24
    window_samples: int | None = None
    fit_settings: FitSettings = field(default_factory=FitSettings)
    user_families: tuple[TermFamily, ...] = ()
    library_settings: LibrarySettings = field(default_factory=LibrarySettings)
    noise_structure: NoiseStructure | None = None

    @cached_property
    def data(self) -> Trajectories:
        """The measurements, with estimated velocities at order 2. Equations are written in its `symbols`."""
        if self.order == 1:
            structure = self.noise_structure
            return structure.mask_clipped_cells(self.measurements) if structure else self.measurements
        data = self.full_estimation_data.data
        velocities = ", ".join(data.symbols.states[len(self.measurements.symbols.states) :])
        return data.with_notes(
            f"The columns were taken as positions; their rates, {velocities}, are fitted, not measured."
        )

    @cached_property
    def estimation_data(self) -> EstimationData:
        """What is ranked on: `data`, downsampled if large, with its noise and a `smoothed` copy."""
        return self._prepare_data(self.fit_settings.search_observation_count // self.order)

    @cached_property
    def full_estimation_data(self) -> EstimationData:
        """What the selected model's constants are refined on."""
        if self.estimation_data.data.samples == self.measurements.samples:
            return self.estimation_data
        return self._prepare_data(self.fit_settings.final_observation_count)

    @property
    def reference_data(self) -> Trajectories:
        """What rollouts start from and are compared with, where nothing is fitted."""
        return self.estimation_data.smoothed if self.denoise else self.data

    @cached_property
    def windows(self) -> list[Run]:
        """Of `reference_data`, for the rollout loss (Eq. 5 of the paper)."""
        return cut_windows(self.reference_data, self.window_count, self.window_samples)

    @cached_property
    def knowledge(self) -> Knowledge:
        """The user's knowledge and, at order 2, that each position's rate is its velocity."""
        if self.order == 1:
            return self.user_knowledge
        return self.user_knowledge.model_copy(update={"known": self.user_knowledge.known | self._velocities})

    @cached_property
    def _velocities(self) -> dict[str, str]:
        """Each position's velocity, by symbol. Empty at order 1."""
        positions = self.measurements.symbols.states
        return dict(zip(positions, self.data.symbols.states[len(positions) :], strict=False))

    @cached_property
    def prior(self) -> Prior:
        """The library terms that suit the data and the knowledge, with their prior costs."""
        data = self.estimation_data
        return Prior(
            data.data.symbols,
            data.variables,
            self.knowledge,
            data.data.labels,
            self.max_degree,
            self.user_families,
            self.library_settings,
            data,
        )

    def parse_system(self, text: str) -> System:
        """Read equations such as "x' = v; v' = -2*x" in the data's symbols. Their numbers will be fitted."""
        return parse_system(text, self.data.symbols, self.data.labels)

    def require_symbols(self, system: System) -> System:
        """`system`, if it is written in the symbols of `data`. Otherwise InputError."""
        if system.symbols != self.data.symbols:
            expected, actual = self.data.symbols.variables, system.symbols.variables
            raise InputError(f"The equations are in {actual}, and the data in {expected}.")
        return system

    def impose_kinematics(self, system: System) -> System:
        """At order 2, `system` with x' = x_dot in place of any other equation for a position."""
        equations = system.format_equations() if self._velocities else {}
        if self._velocities.items() <= equations.items():
            return system
        return parse_system(equations | self._velocities, system.symbols)

    def restrict_to_window(self, window: Run) -> "DiscoveryProblem":
        """The problem of one of `windows` alone, with all of its samples."""
        return replace(
            self,
            measurements=self.data.with_runs([window]),
            order=1,
            noise_structure=None,
            user_knowledge=self.knowledge,
            fit_settings=self.fit_settings.model_copy(update={"min_sample_count": limits.MAX_SAMPLES}),
        )

    def _prepare_data(self, observation_count: int) -> EstimationData:
        sample_count = observation_count // len(self.measurements.symbols.states)
        data = downsample_trajectories(
            self.measurements, max(self.fit_settings.min_sample_count, sample_count)
        )
        prepare = add_velocities if self.order == 2 else EstimationData.from_trajectories
        return prepare(data, self.noise_structure)
