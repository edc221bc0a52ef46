"""What the tests of feeds share."""

import io
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from inkover import api
from inkover_agents.feeds import reports

FIELDS = ["name", "sku", "price", "stock", "status", "category", "tags"]


def definition(*following, dataset="products", write=FIELDS, **stage):
    feed = {"name": "prices", "feed": dataset, "source": "prices.csv", "match": ["sku"]} | stage
    rights = {"write": list(write), "create": bool(stage.get("create"))}
    workflow = [{name: part for name, part in feed.items() if part is not None}, *following]
    return {"name": "feed", "instructions": "Keep prices right.", "datasets": {dataset: rights}, "workflow": workflow}


def feed(actor, content, *following, agent=None, **stage):
    """Uploads the file, and runs a feed of it to its end."""
    data = content.encode() if isinstance(content, str) else content
    api.upload_feed_file(io.BytesIO(data), name="prices.csv", actor=actor)
    saved = api.save_agent(definition(*following, **stage) | (agent or {}), actor=actor)
    return api.start_run(saved, actor=actor, wait=True)


def staged(run, status="pending"):
    proposals = run.changeset.proposals.filter(status=status).order_by("pk")
    return list(proposals.values_list("field", "value"))


def left_out(run):
    return [(row.line, row.problem) for row in reports.rows(run)]


class _Supplier(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        self.server.got.append((self.path, dict(self.headers)))
        status, headers, body = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body or b"")
            if body is None:
                self.server.closing.wait()


@contextmanager
def supplier():
    """A server on loopback. `pages` holds (status, headers, body) by path; a body of None never ends."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Supplier) as server:
        server.pages, server.got, server.closing = {}, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
