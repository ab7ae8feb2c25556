"""The network, and the file that holds its weights."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from verode.arrays import Floats
from verode.backbone.features import FEATURE_COUNT, Tokens
from verode.files import write_atomically

WIDTH, HEAD_COUNT, LAYER_COUNT = 64, 4, 3
FORMAT_VERSION = 1


class _EncoderBlock(nn.Module):
    """Its attribute names are those of the stored tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.attend(tokens).unflatten(2, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        # Written out, since the fused attention trains four times slower in half precision on a CPU.
        attention = (query @ key.transpose(2, 3) * (WIDTH / HEAD_COUNT) ** -0.5).softmax(3)
        tokens = tokens + self.merge((attention @ value).transpose(1, 2).flatten(2))
        return tokens + self.feed(tokens)


class Network(nn.Module):
    """A pre-norm encoder without positional encoding, and one logit for each token."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Linear(FEATURE_COUNT, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.blocks = nn.Sequential(*(_EncoderBlock() for _ in range(LAYER_COUNT)))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 1))

    def forward(self, features: Tensor, allowed: Tensor) -> Tensor:
        """features: (sets, tokens, FEATURE_COUNT). Returns logits, (sets, tokens): -inf unless `allowed`."""
        return self.head(self.blocks(self.embed(features)))[..., 0].float().masked_fill(~allowed, -torch.inf)

    def compute_logits(self, tokens: Tokens) -> Floats:
        """(sets, TOKEN_COUNT), without gradients."""
        with torch.inference_mode(), limit_to_one_thread():
            logits = self(torch.from_numpy(tokens.features), torch.from_numpy(tokens.allowed))
        return logits.numpy().astype(np.float64)

    def save_weights(self, path: str | os.PathLike[str], recipe: Mapping[str, object]) -> None:
        metadata = {"recipe": json.dumps({"format": FORMAT_VERSION, **recipe})}
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(save(self.state_dict(), metadata))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "Network":
        # Layers draw their initial weights from the global generator, which is the user's.
        with torch.random.fork_rng(devices=[]):
            network = cls()
        network.load_state_dict(load_file(path))
        return network.to("cpu", torch.float32).eval()


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Sums round differently on different numbers of threads."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
