"""The exception for invalid input."""


class InputError(ValueError):
    """The user's data, equations or settings cannot be used. The message names the cause and the remedy."""
