"""A tiny model of the package's own classes learns known equations, and is saved in the official form."""

import argparse
import hashlib
import http.server
import pickle
import signal
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

import verode
from verode.cli.fetch import fetch_backbone
from verode.data.from_arrays import build_trajectories
from verode.errors import InputError
from verode.propose import odeformer_checkpoint as checkpoints
from verode.propose.odeformer import OdeFormer, _downsample_run
from verode.propose.problem import DiscoveryProblem
from verode.rollout import evaluate_system

MODEL_TIMES = np.linspace(1, 10, 30)
# In the model's units, each from a first sample of ones. infix() would drop the oscillator's bracket.
TRAINING_SYSTEMS = {
    "decay": (1, lambda t, x: [-0.3 * x[0]], "mul,-0.3,x_0"),
    "oscillator": (
        2,
        lambda t, x: [0.8 * x[1], -0.5 * x[0] - (0.2 * x[1] + 0.1 * x[0] ** 3)],
        "mul,0.8,x_1,|,sub,mul,-0.5,x_0,add,mul,0.2,x_1,mul,0.1,pow3,x_0",
    ),
    "parameter": (2, lambda t, x: [-0.4 * x[0] * x[1], 0], "mul,-0.4,mul,x_0,x_1,|,0"),
}


def build_tiny_model():
    from odeformer.envs import FunctionEnvironment, build_env
    from odeformer.model import ModelWrapper, build_modules

    parser = argparse.ArgumentParser()
    FunctionEnvironment.register_args(parser)
    params = parser.parse_args(["--float_precision=1", "--max_dimension=3", "--use_sympy=false"])
    vars(params).update(
        env_name="functions", tasks="functions", debug=False, cpu=True, fp16=False, nvidia_apex=False,
        reload_model="", masked_input=0, activation="silu", dropout=0, attention_dropout=0,
        emb_emb_dim=4, enc_emb_dim=32, dec_emb_dim=32, emb_expansion_factor=1, n_emb_layers=1,
        n_enc_layers=1, n_dec_layers=1, n_enc_heads=2, n_dec_heads=2, n_enc_hidden_layers=1,
        n_dec_hidden_layers=1, enc_positional_embeddings=None, dec_positional_embeddings="learnable",
        norm_attention=False, use_cross_attention=True, share_inout_emb=False,
    )  # fmt: skip
    env = build_env(params)
    return ModelWrapper(env=env, max_generated_output_len=40, **build_modules(env, params))


def train_model(model, inputs, prefixes):
    env = model.env
    trees = [env.equation_encoder.decode(prefix.split(",")) for prefix in prefixes]
    token_ids, lengths = env.batch_equations(env.word_to_idx(map(env.equation_encoder.encode, trees), False))
    predicted = torch.arange(len(token_ids))[:, None] < lengths - 1
    tokens, sizes = model.embedder(inputs, return_before_embed=True)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(100):
        points = model.embedder.compress(model.embedder.embed(tokens))
        encoded = model.encoder("fwd", x=points, lengths=sizes, causal=False).transpose(0, 1)
        hidden = model.decoder(
            "fwd", x=token_ids, lengths=lengths, causal=True, src_enc=encoded, src_len=sizes
        )
        loss = model.decoder.predict(hidden, predicted, token_ids[1:][predicted[:-1]], False)[1]
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


@pytest.fixture(scope="module")
def solutions(solve_ode):
    return {
        name: solve_ode(rhs, np.ones(size), MODEL_TIMES) for name, (size, rhs, _) in TRAINING_SYSTEMS.items()
    }


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory, solutions):
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        pytest.importorskip("odeformer.model")
        torch.manual_seed(0)
        model = build_tiny_model()
        inputs = [list(zip(MODEL_TIMES, x, strict=True)) for x in solutions.values()]
        train_model(model, inputs, [prefix for *_, prefix in TRAINING_SYSTEMS.values()])
    path = tmp_path_factory.mktemp("odeformer") / "tiny.pt"
    torch.save(model, path)
    return path


@pytest.fixture(autouse=True)
def isolate_user_directories(tmp_path, monkeypatch):
    """No test reads the user's cache, or can reach the official address."""
    monkeypatch.setattr(checkpoints.platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(checkpoints.platformdirs, "user_config_path", lambda name: tmp_path / "config")
    monkeypatch.setattr(checkpoints, "OFFICIAL_URL", str(tmp_path / "no such file"))


@pytest.fixture
def trust_checkpoint(checkpoint):
    checkpoints.fetch_checkpoint(str(checkpoint), compute_sha256(checkpoint))


@pytest.fixture
def server_url(checkpoint):
    content = checkpoint.read_bytes()
    bodies = {"/weights": content, "/short": content[:1000], "/quota": b"<!DOCTYPE html>Quota exceeded"}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in bodies:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", len(content if self.path == "/short" else bodies[self.path]))
            self.end_headers()
            self.wfile.write(bodies[self.path])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http_server.server_port}"
        http_server.shutdown()


def compute_sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def propose_systems(data, seed=0, beam=2, temperature=0.1):
    return OdeFormer(None, beam, temperature).propose(
        DiscoveryProblem(data, denoise=False), np.random.default_rng(seed)
    )


@pytest.mark.parametrize(("scales", "time_scale"), [([1, 1], 1), ([250, -0.004], 3600), ([-3e-7, 2e5], 1e-4)])
def test_an_equation_is_returned_in_the_users_units(trust_checkpoint, solutions, scales, time_scale):
    data = build_trajectories(
        solutions["oscillator"] * scales, 1990 + time_scale * MODEL_TIMES, names=["q", "p"]
    )
    points = np.random.default_rng(0).normal(size=(20, 2))
    expected = np.transpose(TRAINING_SYSTEMS["oscillator"][1](0, points.T)) * scales / time_scale
    proposals = propose_systems(data)
    assert [proposal.source for proposal in proposals] == ["odeformer"] * 2
    np.testing.assert_allclose(evaluate_system(proposals[0].system, points * scales), expected, rtol=1e-8)


def test_the_proposal_agrees_with_the_packages_own_regressor(trust_checkpoint, checkpoint, solutions):
    from odeformer.model import SymbolicTransformerRegressor

    t, x = 2 * MODEL_TIMES, 5 * solutions["decay"]
    model = checkpoints.load_checkpoint(checkpoint).model
    model.beam_type, model.beam_temperature = "sampling", 0.1
    model.env.simplifier.simplify_tree = lambda tree: tree  # it would take SIGALRM from the test runner
    reference = SymbolicTransformerRegressor(model=model).fit(t, x, sort_candidates=False)[0][0]
    np.testing.assert_allclose(
        evaluate_system(propose_systems(build_trajectories(x, t))[0].system, x),
        reference.val(x, t),
        rtol=1e-9,
    )


def test_a_parameter_is_decoded_as_a_constant_variable(trust_checkpoint, solutions):
    proposal = propose_systems(
        build_trajectories(solutions["parameter"][:, :1], MODEL_TIMES, parameters={"k": 8.0})
    )[0]
    assert not proposal.has_varying_parameters
    np.testing.assert_allclose(evaluate_system(proposal.system, np.array([[3.0, 2.0]])), [[-0.4 * 3 * 2 / 8]])


def test_the_seed_alone_decides_the_pool_and_global_state_is_unchanged(trust_checkpoint, solutions):
    data = build_trajectories(solutions["decay"], MODEL_TIMES)

    def format_proposals(seed):
        """At this temperature some decodes are malformed, and some never end."""
        return [str(proposal.system) for proposal in propose_systems(data, seed, beam=60, temperature=1.8)]

    def get_global_state():
        numpy_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
        alarm = signal.getsignal(signal.SIGALRM)
        return (
            numpy_state,
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
            alarm,
            warnings.filters[:],
        )

    before, first = get_global_state(), format_proposals(1)
    assert get_global_state() == before
    torch.rand(3)
    assert format_proposals(1) == first != format_proposals(2)
    assert 1 < len(set(first)) <= len(first) < 60


def test_importing_the_package_does_not_silence_warnings(trust_checkpoint, checkpoint, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "odeformer"]:
        monkeypatch.delitem(sys.modules, name)
    before = warnings.filters[:]
    checkpoints.load_checkpoint(checkpoint)
    assert warnings.filters == before


def test_decodes_that_never_end_are_dropped(trust_checkpoint, solutions):
    proposer = OdeFormer(None, 2, 0.1)
    proposer._checkpoint.model.max_generated_output_len = 4
    problem = DiscoveryProblem(build_trajectories(solutions["oscillator"], MODEL_TIMES), denoise=False)
    assert proposer.propose(problem, np.random.default_rng(0)) == []


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_a_discovery_uses_the_model_and_records_its_digest(trust_checkpoint, checkpoint, solutions, preset):
    options = {"proposers": ["odeformer"], "odeformer_checkpoint": str(checkpoint), "beam": 2, "windows": 1}
    found = verode.discover(7 * solutions["decay"], 10 * MODEL_TIMES, preset=preset, **options)
    assert found.best.system.constants == pytest.approx((-0.03,), rel=1e-3)
    assert compute_sha256(checkpoint) in found.backbone


def test_a_long_run_is_downsampled_without_aliasing():
    t = np.linspace(0, 500, 20_000)
    noisy = np.sin(2 * np.pi * t) + np.random.default_rng(0).normal(0, 0.05, t.shape)
    downsampled = _downsample_run(build_trajectories(noisy, t).runs[0])
    assert len(downsampled) == 200
    assert 5 < downsampled.duration < 8


def test_too_many_variables_are_refused_before_the_checkpoint_is_needed():
    with pytest.raises(InputError, match=r"at most 6 variables.*has 7.*--proposers"):
        propose_systems(build_trajectories(np.ones((30, 7)), MODEL_TIMES))


def test_a_missing_checkpoint_names_the_remedy(solutions):
    with pytest.raises(InputError, match="verode backbone fetch odeformer"):
        verode.discover(solutions["decay"], MODEL_TIMES, proposers=["odeformer", "search"])


def test_a_missing_package_names_the_remedy(trust_checkpoint, solutions, monkeypatch):
    monkeypatch.setitem(sys.modules, "odeformer.model", None)
    with pytest.raises(InputError, match="pip install --no-deps odeformer"):
        propose_systems(build_trajectories(solutions["decay"], MODEL_TIMES))


def test_an_untrusted_file_is_refused_before_it_is_unpickled(checkpoint, tmp_path):
    class UnpicklingDetector:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    path = tmp_path / "other.pt"
    torch.save(UnpicklingDetector(), path)
    checkpoints.fetch_checkpoint(str(path))
    with pytest.raises(InputError, match=f"not trusted.*--trust {compute_sha256(path)}"):
        checkpoints.load_checkpoint(path)
    assert not (tmp_path / "unpickled").exists()

    checkpoints.fetch_checkpoint(trust=compute_sha256(path))
    with pytest.raises(InputError, match="not an ODEFormer checkpoint"):
        checkpoints.load_checkpoint(path)
    assert (tmp_path / "unpickled").exists()


def test_trust_ends_when_the_file_changes(trust_checkpoint):
    path = checkpoints.get_cached_checkpoint_path()
    path.write_bytes(path.read_bytes() + b" ")
    with pytest.raises(InputError, match="not trusted"):
        checkpoints.load_checkpoint(path)


def test_fetch_downloads_and_then_trusts(server_url, checkpoint, monkeypatch, capsys):
    monkeypatch.setattr(checkpoints, "OFFICIAL_URL", f"{server_url}/weights")
    fetch_backbone("odeformer")
    assert f"--trust {compute_sha256(checkpoint)}" in capsys.readouterr().out
    assert not checkpoints.is_trusted(compute_sha256(checkpoint))

    monkeypatch.setattr(checkpoints, "OFFICIAL_URL", f"{server_url}/missing")
    fetch_backbone("odeformer", trust=compute_sha256(checkpoint))
    assert checkpoints.load_checkpoint(checkpoints.get_cached_checkpoint_path()).digest == compute_sha256(
        checkpoint
    )


@pytest.mark.parametrize(
    ("page", "trust", "cause"),
    [
        ("short", None, "bytes short"),
        ("quota", None, "web page"),
        ("missing", None, "404"),
        ("weights", "00", "not 00"),
    ],
)
def test_a_bad_download_leaves_the_cache_unchanged(server_url, page, trust, cause):
    cached = checkpoints.get_cached_checkpoint_path()
    cached.parent.mkdir()
    cached.write_bytes(b"earlier")
    with pytest.raises(InputError, match=cause):
        fetch_backbone("odeformer", source=f"{server_url}/{page}", trust=trust)
    assert [path.read_bytes() for path in cached.parent.iterdir()] == [b"earlier"]
