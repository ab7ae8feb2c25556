import pytest

from verode.config import read_settings
from verode.errors import InputError
from verode.presets import create_settings

TEXT = "# réglages\nseed: 3\ntemperature: 1e-1\nverifiers:\n  tolerance: 1.5  # looser\n"


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"---\n{TEXT}".replace("\n", "\r\n").encode(),
    ],
)
def test_a_file_gives_its_settings_in_any_encoding(content, tmp_path):
    (tmp_path / "settings.yaml").write_bytes(content)
    settings = create_settings(**read_settings(tmp_path / "settings.yaml"))
    assert (settings.seed, settings.temperature, settings.verifiers.tolerance) == (3, 0.1, 1.5)


def test_an_empty_file_sets_nothing(tmp_path):
    (tmp_path / "settings.yaml").write_text("# nothing yet\n")
    assert read_settings(tmp_path / "settings.yaml") == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2\n", "'seed' is set twice"),
        ("verifiers:\n\tbound: 2\n", r"line 2.*indented with spaces"),
        ("seed:1\n", "name: value"),
        ("- seed\n", "name: value"),
        ("1: 2\n", "name: value"),
        ("seed: 2020-13-45\n", "not valid YAML"),
        ("seed: !!python/object/apply:os.getpid []\n", "not valid YAML"),
        (None, "cannot be read"),
    ],
)
def test_an_invalid_file_is_rejected_with_its_cause(text, message, tmp_path):
    if text is not None:
        (tmp_path / "settings.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path / "settings.yaml")
