"""The features over HTTP. A time ends when the work is done, also where a worker does it."""

import re
import time

import httpx2
from django.test import Client
from django.urls import reverse

from inkover import api
from inkover_staging.models import Dataset

POLL_SECONDS = 0.02


def _client(url, **options):
    hooks = {"response": [lambda response: response.is_error and response.raise_for_status()]}
    return httpx2.Client(base_url=url, timeout=600, trust_env=False, event_hooks=hooks, **options)


def _bearer(url, token):
    return _client(url, headers={"Authorization": f"Bearer {token}"})


class Rest:
    def __init__(self, url, actor):
        self.http = _bearer(f"{url}/api/v1/", api.create_token(actor=actor))

    def decide(self, path, **body):
        if (reply := self.http.post(path, json=body)).status_code == 202:
            job = reply.url.join(reply.headers["Location"])
            while (reply := self.http.get(job)).json()["state"] == "queued":
                time.sleep(POLL_SECONDS)

    def import_file(self, name, path):
        self.http.post("tables/", data={"name": name, "key": "ref"}, files={"file": path.read_bytes()})

    def export(self, name, kind):
        self.http.get(f"tables/{name}/export/", params={"format": kind})

    def read_page(self, name):
        assert self.http.get(f"datasets/{name}/records/", params={"limit": 50}).json()["results"]

    def search(self, name, words):
        assert self.http.get(f"datasets/{name}/records/", params={"query": words}).json()["results"]

    def stage(self, name, changes):
        changeset = self.http.post("changesets/", json={"title": "Sweep"}).json()["id"]
        self.http.post(f"changesets/{changeset}/stage/", json={"dataset": name, "changes": changes})

    def queue(self, changeset):
        assert self.http.get(f"changesets/{changeset.pk}/proposals/", params={"status": "pending"}).json()["results"]

    def approve(self, changeset):
        self.decide(f"changesets/{changeset.pk}/approve/")

    def reject(self, changeset):
        self.decide(f"changesets/{changeset.pk}/reject/", reason="No.")

    def preview(self, changeset):
        return self.http.get(f"changesets/{changeset.pk}/rollback/").json()["token"]

    def rollback(self, changeset, token):
        self.decide(f"changesets/{changeset.pk}/rollback/", token=token)

    def redo(self, changeset):
        self.decide(f"changesets/{changeset.pk}/redo/")

    def undo(self, decision):
        self.decide(f"decisions/{decision.pk}/undo/")

    def edit(self, name, key):
        self.decide(f"datasets/{name}/edit/", key=key, values={"owner": "Dee"})

    def release(self, name):
        self.decide(f"datasets/{name}/release/")

    def update(self, name, path):
        self.http.post(f"tables/{name}/upload/", files={"file": path.read_bytes()})

    def retype(self, name):
        self.http.patch(f"tables/{name}/columns/", json={"column": "units", "type": "integer"})

    def log(self):
        assert self.http.get("events/").json()["results"]


class Mcp:
    """Over streamable HTTP, with a token for each dataset."""

    def __init__(self, url, actor):
        self.url, self.actor, self.clients = url, actor, {}

    def admit(self, name):
        token = api.create_token(actor=self.actor, name=name, datasets=[name], limit=10**7)
        self.clients[name] = _bearer(self.url, token)
        self.call(name, "list_datasets")

    def call(self, name, tool, **arguments):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        accept = {"Accept": "application/json, text/event-stream"}
        result = self.clients[name].post("/api/v1/mcp", json=message, headers=accept).json()["result"]
        assert not result.get("isError"), result

    def read_page(self, name):
        self.call(name, "search_records", limit=50)

    def search(self, name, words):
        self.call(name, "search_records", query=words)

    def count_values(self, name):
        self.call(name, "distinct_values", field="city")

    def stage(self, name, changes):
        self.call(name, "start_run", title="Sweep")
        self.call(name, "propose_changes", changes=changes)
        self.call(name, "finish_run")


class Admin:
    """What its pages ask of the server, without the browser's own time."""

    def __init__(self, url, actor):
        (login := Client()).force_login(actor)
        cookies = {"sessionid": login.cookies["sessionid"].value, "csrftoken": "s" * 32}
        self.http = _client(url, cookies=cookies, headers={"X-CSRFToken": "s" * 32}, follow_redirects=True)

    def address(self, page, *arguments):
        keys = [Dataset.objects.get(name=one).pk if isinstance(one, str) else one.pk for one in arguments]
        return reverse(f"admin:{page}", args=keys)

    def get(self, page, *arguments, **params):
        return self.http.get(self.address(page, *arguments), params=params).text

    def post(self, page, *arguments, files=None, **data):
        return self.http.post(self.address(page, *arguments), data=data, files=files)

    def follow(self, answer):
        while "job" in answer:
            time.sleep(POLL_SECONDS)
            answer = self.http.get(answer["job"]).json()
        assert "error" not in answer, answer

    def import_file(self, name, path):
        self.follow(self.post("inkover_upload", name=name, key="ref", files={"file": path.read_bytes()}).json())

    def export(self, name, kind):
        self.post("inkover_export", name, format=kind)

    def read_page(self, name):
        self.get("inkover_staging_dataset_change", name)

    def search(self, name, words):
        self.get("inkover_staging_dataset_change", name, q=words)

    def queue(self, changeset):
        return self.get("inkover_queue", changeset=changeset.pk)

    def grouped_queue(self, changeset):
        self.get("inkover_queue", changeset=changeset.pk, view="groups")

    def decide_all(self, verb, changeset):
        shown = dict(re.findall(r'data-(organization|token|filters|total)="([^"]*)"', self.queue(changeset)))
        self.follow(self.post("inkover_decide", verb=verb, all=shown.pop("total"), reason="No.", **shown).json())

    def approve(self, changeset):
        self.decide_all("approve", changeset)

    def reject(self, changeset):
        self.decide_all("reject", changeset)

    def preview(self, changeset, page="inkover_rollback"):
        return re.search(r'name="token" value="([^"]+)"', self.get(page, changeset))[1]

    def rollback(self, changeset, token, page="inkover_rollback"):
        if job := re.search(r'data-job="([^"]+)"', self.post(page, changeset, token=token).text):
            self.follow({"job": job[1]})

    def redo(self, changeset):
        self.rollback(changeset, self.preview(changeset, "inkover_redo"), "inkover_redo")

    def undo(self, decision):
        self.follow(self.post("inkover_undo", decision).json())

    def update(self, name, path):
        self.follow(self.post("inkover_update", name, deletes="on", files={"file": path.read_bytes()}).json())

    def log(self):
        self.get("inkover_audit_event_changelist")

    def home(self):
        self.get("index")
