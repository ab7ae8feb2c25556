"""The three verdicts. The terminal, the report, the result's files and MLflow all use these words."""

from enum import StrEnum


class Status(StrEnum):
    """What the data support. Each member is also its text, so `found.status == "identified"` works.

    Attributes:
        IDENTIFIED: verified, with no rival and no caveat.
        NOT_IDENTIFIED: the equations behave like the data, but a rival or a caveat leaves the law open.
        NOT_VERIFIED: no equations passed the verifiers, or the selected ones failed on the test data.
    """

    IDENTIFIED = "identified"
    NOT_IDENTIFIED = "verified but not identified"
    NOT_VERIFIED = "not verified"

    @classmethod
    def from_evidence(cls, *, is_verified: bool, is_ambiguous: bool) -> "Status":
        if not is_verified:
            return cls.NOT_VERIFIED
        return cls.NOT_IDENTIFIED if is_ambiguous else cls.IDENTIFIED
