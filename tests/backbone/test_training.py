from itertools import islice

import numpy as np
import pytest
import torch

from benchmarks.recall import BASIC, measure_recall
from verode.backbone import training
from verode.backbone.network import Network
from verode.backbone.samples import collect_samples
from verode.backbone.synthetic import TRAINING, generate_examples
from verode.errors import InputError
from verode.propose.transformer import WEIGHTS_PATH, Transformer


def test_true_equations_explain_their_clean_data():
    clean = (example for example in generate_examples(BASIC, np.random.default_rng(0)) if not example.noise)
    for regression, truth, _ in islice(clean, 12):
        problem = regression.problem
        rates = sum(
            value * term.evaluate(problem.points.variables) for term, value in zip(*truth, strict=True)
        )
        residual = problem.target - problem.operator(rates[:, None])[:, 0]
        assert np.linalg.norm(residual) < 0.01 * np.linalg.norm(problem.target)


def test_training_lowers_the_loss_on_fresh_equations(tmp_path):
    training.train_network(tmp_path / "weights.safetensors", seed=1, equations=40, epochs=4)
    rng = np.random.default_rng(5)
    samples = collect_samples(
        islice(generate_examples(TRAINING, rng), 20), Network.from_file(WEIGHTS_PATH), 1.0, rng
    )
    with torch.no_grad():
        probabilities = Network.from_file(tmp_path / "weights.safetensors")(
            samples["features"].float(), samples["allowed"]
        ).softmax(1)
    uniform_probabilities = samples["right"].sum(1) / samples["allowed"].sum(1)
    assert (probabilities * samples["right"]).sum(1).log().mean() > uniform_probabilities.log().mean() + 0.5


def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    state, calls = torch.get_rng_state(), []
    training.train_network(tmp_path / "whole", seed=3, equations=9, epochs=3)

    def collect_or_fail_once(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise MemoryError
        return collect_samples(*arguments)

    monkeypatch.setattr(training, "collect_samples", collect_or_fail_once)
    with pytest.raises(MemoryError):
        training.train_network(tmp_path / "resumed", seed=3, equations=9, epochs=3)
    training.train_network(tmp_path / "resumed", seed=3, equations=9, epochs=3)
    assert len(calls) == 4
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"whole", "resumed"}
    assert torch.equal(state, torch.get_rng_state())


def test_invalid_arguments_are_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="directory"):
        training.train_network(tmp_path)
    with pytest.raises(InputError, match="one equation per epoch"):
        training.train_network(tmp_path / "weights", equations=2, epochs=3)


def test_the_bundled_weights_still_suit_the_features_and_the_term_library():
    table = measure_recall(BASIC, [Transformer()], equation_count=60, seed=0)
    assert table["top-1"].mean() > 0.55
    assert table["top-20"].mean() > 0.75
