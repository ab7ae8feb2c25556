from types import SimpleNamespace

import numpy as np

import verode
from benchmarks.accuracy import trial
from benchmarks.accuracy.__main__ import run_suite
from benchmarks.accuracy.suite import Problem
from benchmarks.accuracy.summary import read_rows
from benchmarks.timings.__main__ import measure_process
from verode.equations import Symbols, parse_system
from verode.model.model import Model


def test_a_verode_trial_records_the_verdict_structure_and_coverage(monkeypatch):
    system = parse_system("x0' = 0.81*x0 - 0.35*x0**2 + 0.1*sin(1.3*x0)", Symbols(("x0",)))
    model = Model(system, covariance=0.01**2 * np.eye(len(system.constants)))
    discovery = SimpleNamespace(model=None, best=model, identified=False)
    monkeypatch.setattr(verode, "discover", lambda x, t, **settings: discovery, raising=False)
    monkeypatch.setattr(trial, "_warmed_up_methods", {"verode"})
    problem = Problem("growth", ["0.8*x0 - 0.4*x0**2 + 0.1*sin(1.2*x0)"], [[0.1], [3.0]])
    row = trial.run_trial(trial.Trial("verode", {}, problem.name, 0.01, 0.0, 0), problem)
    assert (row["verified"], row["true_structure"], sorted(row["covered"])) == (False, True, [False, True])


def test_a_run_resumes_without_repeating_trials(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.accuracy.runner.use_one_thread", lambda: None)
    out = tmp_path / "rows.jsonl"
    options = {"methods": ("ceiling",), "dropped": (0.0,), "every": 100}
    run_suite("development", out, noise=(0.0,), **options)
    (first,) = read_rows(out)
    out.write_text(out.read_text() + '{"method": "cei')
    run_suite("development", out, noise=(0.0, 0.01), **options)
    kept, second = read_rows(out)
    assert kept == first and second["noise"] == 0.01 and second["generalization"] > 0.99


def test_a_measured_process_reports_its_status_output_and_memory(tmp_path):
    status, _, megabytes, output = measure_process(
        """-c "print(len(b'x' * 200_000_000)); exit(3)" """, tmp_path
    )
    assert (status, output.strip()) == (3, "200000000") and 200 < megabytes < 20_000
