import pytest


@pytest.fixture
def project_directory(tmp_path_factory, monkeypatch):
    """A working directory, with special characters in its name, whose default store these tests share."""
    directory = tmp_path_factory.getbasetemp() / "my lab 100%20 é"
    directory.mkdir(exist_ok=True)
    monkeypatch.chdir(directory)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)
    return directory
