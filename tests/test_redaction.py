"""No part of a credential reaches a log, a tag, an error message or a command line."""

import os
import socket
import traceback
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from verode.cli.fetch import fetch_backbone
from verode.errors import InputError
from verode.redaction import describe_error, redact_address, redact_text
from verode.studies.sweep.workers import open_workers
from verode.tracking import __main__ as ui
from verode.tracking import tracked_run

PASSWORDS = [f"Alpha{separator}Omega" for separator in ("", "#", "/", "?", "@", " ", "%40", "[", ":", "'")]
STORE_URIS = [
    *(f"postgresql://me:{password}@db.test:5432/runs" for password in PASSWORDS),
    "postgresql://db.test/runs?password=Alpha@Omega",
    "mssql+pyodbc:///?odbc_connect=" + quote("SERVER=db.test;UID=me;PWD={Alpha;Omega}"),
]


def assert_no_secret(*texts):
    for text in texts:
        assert "alpha" not in text.lower() and "omega" not in text.lower(), text


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.fixture
def echoing_driver(monkeypatch):
    def create_engine(uri, **_):
        raise ValueError(f"cannot translate host name 'omega@db.test' for 'Alpha' in {quote(uri)}")

    monkeypatch.setattr("sqlalchemy.create_engine", create_engine)


@pytest.mark.parametrize("password", PASSWORDS)
def test_a_login_is_removed_whatever_its_password_contains(password):
    assert redact_address(f"postgresql://me:{password}@db.test:5432/runs") == "postgresql://db.test:5432/runs"


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("https://Alpha@git.test/lab.git", "https://git.test/lab.git"),
        ("https://[::1]:5000/mlflow?token=Alpha#Omega", "https://[::1]:5000/mlflow"),
        ("postgresql://db.test/runs?password=Alpha@Omega", "postgresql://***"),
        ("postgresql://me:Alpha", "postgresql://***"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3DAlpha", "mssql+pyodbc:///"),
        ("DRIVER={SQL Server};PWD=Alpha", "***"),
        ("me:Alpha@scheduler.test:8786", "scheduler.test:8786"),
        ("git@git.test:group/lab", "git@git.test:group/lab"),
        ("sqlite:////my lab (2)/a@b/mlflow.db", "sqlite:////my lab (2)/a@b/mlflow.db"),
        ("downloads/odeformer (1).pt", "downloads/odeformer (1).pt"),
    ],
)
def test_only_the_location_of_an_address_is_shown(address, expected):
    assert redact_address(address) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cannot open s3://me:Alpha Omega@bucket/x\nRetry.", "cannot open s3://bucket/x\nRetry."),
        ("GET https://files.test/a?sig=Alpha failed", "GET https://files.test/a"),
        ("http://files.test/a failed (port=80)", "http://files.test/a failed (port=80)"),
        ("bad DSN: UID=me;PWD={Alpha;Omega}", "bad DSN: UID=me;PWD=***"),
        ("x' = v diverges; see https://docs.test/help", "x' = v diverges; see https://docs.test/help"),
    ],
)
def test_only_credentials_are_removed_from_text(text, expected):
    assert redact_text(text) == expected


def test_a_token_from_the_environment_is_masked(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "AlphaOmega\n")
    error = ValueError("Invalid header value 'Bearer AlphaOmega\\n'")
    assert describe_error(error, "https://mlflow.test") == "Invalid header value 'Bearer ***\\n'"


def test_a_missing_driver_is_still_named():
    error = ModuleNotFoundError("No module named 'psycopg2'", name="psycopg2")
    assert "no module named psycopg2" in describe_error(error, STORE_URIS[0])


@pytest.mark.parametrize("uri", STORE_URIS)
def test_a_database_error_is_reported_without_the_password(uri, echoing_driver, caplog):
    with tracked_run("run", uri=uri) as tracker:
        pass
    assert "ValueError" in tracker.error and tracker.error in caplog.text
    assert_no_secret(caplog.text)


@pytest.mark.parametrize("template", ["http://me:Alpha%23Omega@{}", "http://{}/?token=AlphaOmega"])
def test_a_server_error_is_reported_without_the_password(template, closed_port, caplog):
    with tracked_run("run", uri=template.format(f"127.0.0.1:{closed_port}")) as tracker:
        pass
    assert f"127.0.0.1:{closed_port}" in tracker.error and "Connection refused" in tracker.error
    assert_no_secret(tracker.error, caplog.text)


def test_the_ui_reports_a_error_without_the_password(echoing_driver, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", STORE_URIS[1])
    with pytest.raises(SystemExit, match=r"postgresql://db\.test:5432/runs: ValueError") as raised:
        ui.serve_ui([])
    assert_no_secret(str(raised.value))


def test_the_ui_server_gets_its_store_from_the_environment(monkeypatch):
    calls = []
    monkeypatch.setenv("MLFLOW_TRACKING_URI", STORE_URIS[0])
    monkeypatch.setattr(ui, "open_store", lambda uri: SimpleNamespace(tracking_uri=uri))
    monkeypatch.setattr(os, "execve", lambda *arguments: calls.append(arguments))
    ui.serve_ui(["--port", "5001"])
    ((_, command, environment),) = calls
    assert command[1:] == ["-m", "mlflow", "server", "--workers", "1", "--port", "5001"]
    assert environment["MLFLOW_BACKEND_STORE_URI"] == STORE_URIS[0]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("https://me:Alpha@{}/weights", "contains a login"),
        ("https://me:Alpha/Omega@{}/weights", "InvalidURL"),
        ("http://{}/weights?token=Alpha Omega", "InvalidURL"),
        ("http://{}/weights?token=AlphaOmega", "Connection refused"),
        ("ftp://me:Alpha@{}/weights", "No such file"),
    ],
)
def test_fetch_never_prints_the_credentials_of_its_source(
    template, cause, closed_port, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(InputError, match=cause) as raised:
        fetch_backbone("odeformer", source=template.format(f"127.0.0.1:{closed_port}"))
    assert f"127.0.0.1:{closed_port}/weights" in str(raised.value)
    assert_no_secret(*capsys.readouterr(), *traceback.format_exception(raised.value))


def test_a_scheduler_error_is_reported_without_the_password(monkeypatch):
    def refuse_connection(address, **_):
        raise OSError(f"Timed out trying to connect to {address}")

    monkeypatch.setattr(pytest.importorskip("distributed"), "Client", refuse_connection)
    address = "tls://me:Alpha#Omega@scheduler.test:8786"
    with (
        pytest.raises(InputError, match=r"'tls://scheduler\.test:8786'") as raised,
        open_workers(print, address, print),
    ):
        pass
    assert_no_secret(*traceback.format_exception(raised.value))
