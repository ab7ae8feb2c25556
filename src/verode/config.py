"""Settings files."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from verode.errors import InputError


class _UniqueKeyLoader(yaml.SafeLoader):
    """Rejects duplicate keys. PyYAML silently keeps the last, which would hide a setting."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        key_counts = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if duplicates := [key for key, count in key_counts.items() if count > 1]:
            raise yaml.MarkedYAMLError(
                problem=f"{duplicates[0]!r} is set twice", problem_mark=node.start_mark
            )
        return super().construct_mapping(node, deep)


def read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The `name: value` pairs of a YAML file. `create_settings` validates them."""
    try:
        with Path(path).open("rb") as file:
            settings = yaml.load(file, _UniqueKeyLoader)
    except OSError as error:
        raise InputError(f"The settings file {path} cannot be read: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid YAML: {' '.join(str(error).split())}. "
            "It must be UTF-8 text, indented with spaces, with a space after each colon."
        ) from error
    if settings is None:
        return {}
    if not isinstance(settings, dict) or not all(isinstance(name, str) for name in settings):
        raise InputError(f"{path} must hold one setting per line, as `name: value`, such as `seed: 1`.")
    return {name.strip(): value for name, value in settings.items()}
