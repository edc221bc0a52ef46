import runpy
import shutil
import stat
from pathlib import Path

import pytest
from django.core.management import call_command

from inkover import settings as standalone
from tests.workers import ROOT


@pytest.fixture
def read_settings(monkeypatch, tmp_path):
    def read(**env):
        monkeypatch.delenv("DATABASE_URL", raising=False)
        for name, value in {"INKOVER_HOME": str(tmp_path / "home"), **env}.items():
            monkeypatch.setenv(name, value)
        return runpy.run_path(standalone.__file__)

    return read


def test_the_defaults_are_private(read_settings, tmp_path):
    first = read_settings()
    assert not first["DEBUG"] and first["ALLOWED_HOSTS"] == ["localhost", "127.0.0.1", "[::1]"]
    assert stat.S_IMODE((tmp_path / "home/secret-key").stat().st_mode) == 0o600
    assert read_settings()["SECRET_KEY"] == first["SECRET_KEY"]
    assert read_settings(INKOVER_HOME=str(tmp_path / "other"))["SECRET_KEY"] != first["SECRET_KEY"]


@pytest.mark.parametrize(("script", "here"), [("manage.py", "."), ("manage.py", "shop"), ("src/manage.py", ".")])
def test_a_host_project_is_not_given_a_second_database(read_settings, tmp_path, monkeypatch, script, here):
    for folder in (".git", "shop", "src"):
        (tmp_path / folder).mkdir()
    (tmp_path / script).write_text('os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")')
    monkeypatch.chdir(tmp_path / here)
    with pytest.raises(SystemExit) as ended:
        read_settings(INKOVER_HOME="", DJANGO_SETTINGS_MODULE="inkover.settings")
    assert f"python {tmp_path / script}" in str(ended.value) and not Path(".inkover").exists()
    assert read_settings(INKOVER_HOME="asked")["INKOVER_HOME"].name == "asked"

    shutil.copy(ROOT / "manage.py", tmp_path / script)
    assert read_settings(INKOVER_HOME="")["INKOVER_HOME"].name == ".inkover"


def test_mail_comes_from_the_environment(read_settings):
    settings = read_settings(EMAIL_URL="smtp+tls://me:p%40ss@mail.example.com:587", INKOVER_DIGEST_MINUTES="0")
    assert settings["INKOVER_DIGEST_MINUTES"] == 0
    names = ("HOST", "PORT", "USE_TLS", "HOST_PASSWORD")
    assert [settings[f"EMAIL_{name}"] for name in names] == ["mail.example.com", 587, True, "p@ss"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://me:s3cret@db.example/name"),
        ("DATABASE_URL", "postgres://me:s3cret/x@db.example/name"),
        ("DATABASE_URL", "postgres://me:s3cret@db.example"),
        ("REDIS_URL", "localhost:6379"),
        ("REDIS_URL", "redis://:s3cret@cache.example/first"),
        ("EMAIL_URL", "mail.example.com"),
        ("INKOVER_URL", "https://example.com/inkover"),
        ("INKOVER_HOME", __file__),
        ("INKOVER_SECRET_KEY", "s3cret"),
        ("INKOVER_CONCURRENCY", "0"),
        ("INKOVER_TIME_ZONE", "Mars/Olympus"),
        ("INKOVER_LOG_LEVEL", "loud"),
        ("INKOVER_LOG_FORMAT", "xml"),
        ("INKOVER_DIGEST_MINUTES", "-1"),
        ("INKOVER_RETENTION_DAYS", "a month"),
    ],
)
def test_a_wrong_setting_ends_in_one_line_without_its_secret(read_settings, name, value):
    with pytest.raises(SystemExit, match=rf"\A{name} .*\Z") as ended:
        read_settings(**{name: value})
    assert "s3cret" not in str(ended.value)


def test_checks_are_clean_even_for_deployment(service):
    result = service.run("check", "--deploy", "--fail-level=WARNING", INKOVER_URL="https://inkover.example.com")
    assert result.returncode == 0, result.stderr


def test_checks_are_clean_beside_a_host_app(db):
    call_command("check", fail_level="WARNING", databases=["default"])


def test_no_migration_is_missing(db):
    call_command("makemigrations", check=True, dry_run=True)
