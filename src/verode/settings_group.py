"""The base class of every group of settings."""

from pydantic import BaseModel, ConfigDict


class SettingsGroup(BaseModel):
    """Immutable and validated. Each field's docstring gives its unit and its reason."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
