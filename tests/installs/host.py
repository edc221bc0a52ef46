"""A new project, with names that could clash with Inkover's, that gets Inkover from the lines in docs/host.md."""

import json
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.installs.places import Visitor
from tests.manual import pages
from tests.ports import free_port

EMAIL, PASSWORD = "ada@example.com", "only-for-this-check"

OWN_FILES = {
    "config/settings.py": 'INSTALLED_APPS += ["audit", "shop"]\nAUTH_USER_MODEL = "audit.Person"\n',
    "audit/models.py": """
import uuid

from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin


class Person(AbstractBaseUser, PermissionsMixin):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    email = models.EmailField(unique=True)
    is_staff = models.BooleanField(default=False)

    USERNAME_FIELD = "email"
    objects = BaseUserManager()
""",
    "shop/models.py": """
class Product(models.Model):
    name = models.CharField(max_length=50)
    price = models.DecimalField(max_digits=8, decimal_places=2)
""",
}
SEED = f"""
import agents, audit, config
from audit.models import Person
from shop.models import Product

assert agents.Runner and all("site-packages" not in own.__file__ for own in (audit, config))
ada = Person(email="{EMAIL}", is_staff=True, is_superuser=True)
ada.set_password("{PASSWORD}")
ada.save()
Product.objects.create(name="lamp", price=10)
"""
AGENT = {
    "name": "tidy",
    "instructions": "Names start with a capital.",
    "datasets": {"products": {"write": ["name"]}},
    "workflow": [{"name": "names", "each": "products", "batch": 1}],
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"index": 0, "message": {"role": "assistant", "content": '{"name": "Lamp"}'}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "1", "object": "chat.completion", "choices": [choice]}).encode())

    def log_message(self, *args):
        pass


def blocks(heading, language):
    found = [code for kind, code in pages.blocks("docs/host.md", heading) if kind == language]
    assert found, f"No {language} under {heading}."
    return found


def append(place, path, text):
    with (place.work / path).open("a") as file:
        file.write(f"\n{text}")


def follow(place, heading, redis_port):
    """Each block's first line names its file."""
    for block in blocks(heading, "python"):
        append(place, block.split()[1], block.replace(":6379/", f":{redis_port}/"))


def start_project(place):
    place.run("django-admin", "startproject", "config", ".")
    for app in ("audit", "shop"):
        place.run("django-admin", "startapp", app)
    for path, text in OWN_FILES.items():
        append(place, path, text)
    place.run("python", "manage.py", "makemigrations", "audit", "shop")


def use(place):
    port, redis_port = free_port(), free_port()
    place.start("redis-server", "--bind", "127.0.0.1", "--port", str(redis_port), "--save", "")
    start_project(place)
    follow(place, "Adding it", redis_port)
    assert "inkover.W004" in place.run(*shlex.split(blocks("Adding it", "sh")[-1]))
    follow(place, "If the project has no Celery app", redis_port)
    checks = "from django.core.management import call_command\ncall_command('check', fail_level='DEBUG')"
    place.run("python", "manage.py", "shell", "-c", f"{SEED}{checks}\ncall_command('makemigrations', check=True)")
    more = {"runserver": [f"127.0.0.1:{port}", "--noreload"], "worker": ["--concurrency", "2"]}
    for command in map(shlex.split, blocks("Running it", "sh")[0].splitlines()):
        place.start(*command, *more.get(command[-1], ()))
    visitor = Visitor(port)
    place.wait_for(visitor.is_ready, "the web server, the worker and beat were up")
    visitor.log_in(EMAIL, PASSWORD)
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            change_and_roll_back(place, visitor, f"http://127.0.0.1:{model.server_port}/v1")
        finally:
            model.shutdown()
    place.run("python", "manage.py", "verify")


def change_and_roll_back(place, visitor, model_url):
    def name():
        return visitor.api("datasets/products/records/")["results"][0]["live"]["name"]

    connection = {"name": "default", "provider": "openai", "model": "scripted", "base_url": model_url}
    visitor.post("/admin/inkover_agents/connection/add/", **connection)
    place.wait_for(lambda: "Testing" not in visitor.get("/admin/inkover_agents/connection/"), "the model was tested")
    visitor.api("agents/", {"definition": AGENT})
    visitor.api("runs/", {"agent": "tidy"})
    run = place.wait_for(visitor.ended_run, "the run ended")
    assert run["status"] == "succeeded", run
    assert name() == "lamp" and "1 pending" in visitor.look_at(f"/admin/inkover_agents/run/{run['id']}/change/")
    assert "Approve" in visitor.look_at("/admin/inkover_approvals/queue/")
    visitor.api(f"changesets/{run['changeset']}/approve/", {})
    assert name() == "Lamp"
    visitor.api(f"runs/{run['id']}/rollback/", {})
    assert name() == "lamp" and EMAIL in visitor.get("/admin/inkover_audit/event/")
