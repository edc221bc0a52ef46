import gzip
import os

import pytest

from inkover import api
from tests.shop.models import Product
from tests.sources.feeding import definition, staged, supplier

pytestmark = pytest.mark.sources

FILE = b"sku,price\nA-1,11\n"


@pytest.fixture
def read(editor, settings):
    Product.objects.create(name="Lamp", sku="A-1")

    def run(source, **allowed):
        settings.INKOVER_AGENTS = {"feeds": allowed}
        return api.start_run(api.save_agent(definition(source=str(source)), actor=editor), actor=editor, wait=True)

    return run


@pytest.fixture
def server():
    with supplier() as server:
        yield server


def test_an_address_must_be_allowed_for_the_organization(read, server):
    for allowed in ({"url": f"{server.url}/public/"}, {"url": server.url, "organizations": ["elsewhere"]}):
        with pytest.raises(api.InkoverError, match="does not allow this address"):
            read(f"{server.url}/prices.csv", acme=allowed)
    assert server.got == []


def test_credentials_go_only_to_their_own_address(read, server, monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setenv("ACME_KEY", "acme-secret")
    secrets = {"headers": {"X-Key": "${ACME_KEY}"}, "query": {"key": "${ACME_KEY}"}, "username": "us", "password": "pw"}
    with supplier() as storage:
        server.pages["/today"] = (
            302,
            {"Location": f"{storage.url}/p.csv?signed=1", "Set-Cookie": "a=acme-secret"},
            b"",
        )
        storage.pages["/p.csv"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(FILE))
        refused = read(f"{server.url}/today?as=csv", acme={"url": server.url, **secrets})
        assert "redirected to an address" in refused.reason and storage.got == []
        run = read(f"{server.url}/today?as=csv", acme={"url": server.url, **secrets}, storage={"url": storage.url})
    assert staged(run) == [("price", "11.00")]
    path, headers = server.got[0]
    assert (path, headers["X-Key"], headers["Authorization"]) == (
        "/today?as=csv&key=acme-secret",
        "acme-secret",
        "Basic dXM6cHc=",
    )
    assert "Authorization" not in storage.got[0][1]
    assert "acme-secret" not in f"{storage.got} {caplog.text} {refused.reason} {list(run.steps.values())}"


@pytest.mark.parametrize(
    ("page", "limits", "said"),
    [
        ((401, {}, b""), {}, "answered 401. The operator can give it credentials"),
        ((302, {"Location": "/p.csv"}, b""), {}, "redirected more than 5 times"),
        ((200, {"Content-Length": "999"}, FILE), {}, "could not be fetched"),
        ((200, {}, None), {"timeout": 0.2}, "did not send the file within 0.2 seconds"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(FILE * 99_999)), {"max_megabytes": 1}, "limit of 1 MB"),
    ],
    ids=range(5),
)
def test_a_download_that_goes_wrong_stages_nothing(read, server, page, limits, said):
    server.pages["/p.csv"] = page
    run = read(f"{server.url}/p.csv", acme={"url": server.url, **limits})
    assert (run.status, run.changeset.size) == ("failed", 0)
    assert said in run.reason


def test_a_folder_gives_its_newest_file_and_nothing_outside_it(read, tmp_path):
    (drop := tmp_path / "drop").mkdir()
    allowed = {"folder": str(drop)}
    for day, name in enumerate(["prices-b.csv", "prices-a.csv"]):
        (drop / name).write_text(f"sku,price\nA-1,{20 + day}")
        os.utime(drop / name, (day, day))
    run = read(drop / "prices-*.csv", drop=allowed)
    assert (staged(run), run.changeset.proposals.get().reason) == ([("price", "21.00")], "prices-a.csv, line 2")
    assert "There is no file" in read(drop / "other.csv", drop=allowed).reason

    (tmp_path / "private.csv").write_bytes(FILE)
    (drop / "prices-c.csv").symlink_to(tmp_path / "private.csv")
    assert "does not allow this folder" in read(drop / "prices-*.csv", drop=allowed).reason
    with pytest.raises(api.InkoverError, match="does not allow this folder"):
        read(drop / ".." / "private.csv", drop=allowed)
