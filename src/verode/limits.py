"""The documented size limits. Input that exceeds one is rejected before any long computation starts."""

from verode.errors import InputError

# The shortest series that windows and downsampling cut from a longer one, or that table layouts presume.
MIN_SERIES_LENGTH = 20
MIN_SNAPSHOTS = 20
MIN_RUN_SAMPLES = 3
MAX_SAMPLES = 20_000_000
MAX_BAND_SAMPLES = 2_000_000
MAX_RUNS = 20_000
MAX_STATES = 32
MAX_PARAMETERS = 8
MAX_INPUTS = 8
MAX_EQUATION_CHARACTERS = 50_000
MAX_EQUATION_NODES = 5_000
MAX_EQUATION_DEPTH = 50
MAX_MODEL_BYTES = 1_000_000_000


def enforce_limit(count: int, limit: int, description: str, remedy: str) -> None:
    """Raise InputError if `count` exceeds `limit`. `description` is what was counted, such as "samples"."""
    if count > limit:
        raise InputError(f"There are {count:,} {description}, and the limit is {limit:,}. {remedy}")
