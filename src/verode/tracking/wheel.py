"""Pack the running copy of verode as a wheel. An installed copy has no pyproject.toml to build one from."""

import hashlib
from base64 import urlsafe_b64encode
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# An allowlist, so that no compiled cache or user's file beside the source is packed.
_PACKAGE_SUFFIXES = {".css", ".html", ".py", ".safetensors", ".typed"}
# The other metadata files, such as direct_url.json, record where this copy was installed from.
_METADATA_FILES = ("METADATA", "WHEEL", "entry_points.txt")


def write_wheel(directory: Path) -> Path:
    """Write the wheel into `directory`, and return its path."""
    installed = distribution("verode")
    stem = f"verode-{installed.version}"
    contents = {
        path.relative_to(_PACKAGE_DIRECTORY.parent).as_posix(): path.read_bytes()
        for path in sorted(_PACKAGE_DIRECTORY.rglob("*"))
        if path.suffix in _PACKAGE_SUFFIXES and path.is_file()
    }
    for name in _METADATA_FILES:
        contents[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    record_name = f"{stem}.dist-info/RECORD"
    rows = [f"{name},sha256={_encode_digest(content)},{len(content)}" for name, content in contents.items()]
    contents[record_name] = "\n".join([*rows, f"{record_name},,", ""]).encode()

    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{stem}-py3-none-any.whl"
    with ZipFile(path, "w", ZIP_DEFLATED) as wheel:
        for name, content in contents.items():
            wheel.writestr(name, content)
    return path


def _encode_digest(content: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
