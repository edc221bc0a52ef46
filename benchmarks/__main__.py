"""Every figure in docs/benchmarks.md: uv run --group benchmarks python -m benchmarks [NAME ...]

They run one after another. Any that lacks a server, data or a model is named at the end.
"""

import argparse
import os
import subprocess
import sys
import time
from typing import NamedTuple

SQLITE, POSTGRES, OWN = "SQLite", "PostgreSQL", "its own servers"
DATA, MODEL = "INKOVER_TEST_DATA", "INKOVER_TEST_MODEL_URL"


class Benchmark(NamedTuple):
    name: str
    arguments: str = ""
    on: tuple = (POSTGRES, SQLITE)
    needs: tuple = ()

    @property
    def command(self):
        module = ["pytest", "-qs"] if self.name == "accuracy" else [f"benchmarks.{self.name}"]
        return [sys.executable, "-m", *module, *self.arguments.split()]


BENCHMARKS = [
    Benchmark("decisions"),
    Benchmark("scale"),
    Benchmark("table_runs", "160", (SQLITE,), (DATA,)),
    Benchmark("agents"),
    Benchmark("pages", on=(POSTGRES,)),
    Benchmark("interfaces"),
    Benchmark("imports", "1000000 1"),
    Benchmark("documents"),
    Benchmark("feeds"),
    Benchmark("chat", on=(POSTGRES,)),
    Benchmark("sweep", on=(POSTGRES,)),
    Benchmark("streams", on=(OWN,)),
    Benchmark("streams", "--embedded", (OWN,)),
    Benchmark("drill", on=(OWN,)),
    Benchmark("drill", "--embedded", (OWN,)),
    Benchmark("accuracy", "tests/table_runs/test_real_model.py", (SQLITE,), (DATA, MODEL)),
    Benchmark("accuracy", "tests/sources/test_real_model.py", (SQLITE,), (MODEL,)),
]


def run(benchmark, on):
    """What went wrong, if anything did."""
    title = f"{benchmark.name} {benchmark.arguments}".strip() + f", on {on}"
    if lacking := [name for name in (*benchmark.needs, *["DATABASE_URL"] * (on == POSTGRES)) if not os.getenv(name)]:
        return f"{title}: left out, since it needs {' and '.join(lacking)}."
    print(f"\n## {title}\n", flush=True)
    env = {name: value for name, value in os.environ.items() if name != "DATABASE_URL" or on == POSTGRES}
    began = time.monotonic()
    status = subprocess.run(benchmark.command, env=env).returncode
    print(f"({time.monotonic() - began:.0f} s)", flush=True)
    return status and f"{title}: failed with status {status}."


def main():
    parser, known = argparse.ArgumentParser(description=__doc__), list(dict.fromkeys(b.name for b in BENCHMARKS))
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Only these, of: {', '.join(known)}.")
    names = parser.parse_args().names or known
    if unknown := set(names).difference(known):
        parser.error(f"There is no benchmark {min(unknown)}.")
    troubles = [
        run(benchmark, on)
        for name in names
        for benchmark in BENCHMARKS
        if benchmark.name == name
        for on in benchmark.on
    ]
    sys.exit("\n".join(filter(None, troubles)) or 0)


if __name__ == "__main__":
    main()
