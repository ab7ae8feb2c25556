"""The command on measured data sets, as their authors saved them."""

from pathlib import Path

import pytest

from verode import load

FAST_OPTIONS = ("--proposers", "search", "--no-track", "--out")


def test_the_pendulum_mat_file_gives_the_equations_of_its_csv(run_verode, reference_data):
    directory = reference_data / "pendulum"
    mat_arguments = (next(directory.glob("*.mat")), "--time", "Time_id", "--names", "theta,omega")
    assert run_verode("discover", *mat_arguments, *FAST_OPTIONS, "mat").status == 0
    assert run_verode("discover", directory / "fit.csv", *FAST_OPTIONS, "csv").status == 0
    mat, csv = (load(f"{name}/model.json").system for name in ("mat", "csv"))
    assert mat.compute_structure_key() == csv.compute_structure_key()
    assert mat.constants == pytest.approx(csv.constants, rel=1e-3)


@pytest.mark.parametrize(
    ("file", "expected_note"),
    [
        ("hare-lynx/Hare_Lynx.csv", "States: hare, lynx."),
        ("chemostat/C1.csv", "'external medium (mu mol N / l)' (constant)"),
    ],
)
def test_noisy_data_give_a_verdict_that_matches_the_output_files(
    file, expected_note, run_verode, reference_data
):
    result = run_verode("discover", reference_data / file, *FAST_OPTIONS, "out")
    assert expected_note in result.err
    assert Path("out/report.html").exists()
    outcome = (result.status, "Not verified" in result.out, Path("out/model.json").exists())
    assert outcome in [(0, False, True), (3, True, False)]
