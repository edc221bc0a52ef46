"""The features through Python, and through commands. A way has a method for each feature that it offers."""

import io
import subprocess
import sys
from itertools import islice

from inkover import api
from inkover_approvals.verify import verify


class Python:
    def __init__(self, actor):
        self.actor = actor

    def import_file(self, name, path):
        api.import_table(path, name=name, key="ref", actor=self.actor)

    def export(self, name, kind):
        api.export_table(name, io.BytesIO() if kind == "xlsx" else io.StringIO(), format=kind, actor=self.actor)

    def read_page(self, name):
        assert list(islice(api.read(name, actor=self.actor), 50))

    def stage(self, name, changes):
        api.stage(api.open_changeset(title="Sweep", actor=self.actor), name, changes, actor=self.actor)

    def approve(self, changeset):
        api.approve(changeset, actor=self.actor)

    def reject(self, changeset):
        api.reject(changeset, reason="No.", actor=self.actor)

    def preview(self, changeset):
        return api.preview_rollback(changeset, actor=self.actor).token

    def rollback(self, changeset, token):
        api.rollback(changeset, actor=self.actor, token=token)

    def redo(self, changeset):
        api.redo(changeset, actor=self.actor)

    def undo(self, decision):
        api.undo(decision, actor=self.actor)

    def edit(self, name, key):
        api.edit(name, key, {"owner": "Dee"}, actor=self.actor)

    def release(self, name):
        api.release(name, actor=self.actor)

    def update(self, name, path):
        api.update_table(name, path, actor=self.actor)

    def retype(self, name):
        api.change_column(name, "units", type="integer", actor=self.actor)

    def erase(self, name, key):
        api.erase(name, key, actor=self.actor)

    def verify(self):
        assert verify().problems == []


class Command:
    """Each time includes starting Python and Django."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, *arguments):
        command = [sys.executable, "manage.py", *map(str, arguments)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def import_file(self, name, path):
        self.run("import_table", path, "--name", name, "--key", "ref")

    def export(self, name, kind):
        self.run("export_table", name, self.folder / f"export.{kind}")

    def update(self, name, path):
        self.run("update_table", name, path)

    def verify(self):
        self.run("verify")
