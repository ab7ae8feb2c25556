"""`verode backbone fetch`."""

from typing import Literal

from verode.cli.terminal import print_message, print_result
from verode.redaction import redact_address


def fetch_backbone(
    backbone: Literal["odeformer"], /, *, source: str | None = None, trust: str | None = None
) -> None:
    """Download ODEFormer's checkpoint into your cache, and trust it.

    Parameters
    ----------
    backbone
        The backbone to fetch. The bundled transformer needs no download.
    source
        An address or a local path to fetch from instead of the official URL. It replaces the cached file.
    trust
        The file's SHA-256. It is a pickle, which can run any code, so verode loads only a trusted file.
    """
    from verode.propose import odeformer_checkpoint as checkpoint

    path = checkpoint.get_cached_checkpoint_path()
    if source or not path.exists():
        print_message(f"Fetching {redact_address(source) if source else checkpoint.OFFICIAL_URL}")
    digest = checkpoint.fetch_checkpoint(source, trust)
    print_result(f"{path}\nSHA-256 {digest}")
    if checkpoint.is_trusted(digest):
        print_result("Trusted. Use it with --proposers odeformer.")
    else:
        print_result(
            "Not trusted yet. It is a pickle, which can run any code when it is loaded. "
            f"If you trust where it came from, run\n  {checkpoint.FETCH_COMMAND} --trust {digest}"
        )
