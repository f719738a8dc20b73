"""Run some topics and print their table: `python -m benchmarks [--data FOLDER] [TOPIC ...]`.

A topic is a module whose `run` yields rows. If `run` has the parameter `data`, it needs --data.
"""

import argparse
import importlib
import inspect
import pkgutil
from pathlib import Path

from threadpoolctl import threadpool_limits

import benchmarks
from benchmarks._measure import Row

TOPICS = [one.name for one in pkgutil.iter_modules(benchmarks.__path__) if one.name[0] != "_"]
VERDICTS = {True: "met", False: "MISSED", None: ""}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=benchmarks.__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the folder of real series")
    asked = parser.parse_args()
    if unknown := set(asked.topics).difference(TOPICS):
        parser.error(f"there is no topic {', '.join(sorted(unknown))}")
    if asked.data and not asked.data.is_dir():
        parser.error(f"{asked.data} is not a folder")
    print("| Work | spancast | Peer | Target | |\n|---|---|---|---|---|")
    # The quick tier only repeats parts of other topics.
    for topic in asked.topics or [name for name in TOPICS if name != "quick"]:
        run = importlib.import_module(f"benchmarks.{topic}").run
        if "data" not in inspect.signature(run).parameters:
            rows = run()
        elif asked.data:
            rows = run(asked.data.resolve())
        else:
            rows = [Row(f"`{topic}`", "not run: it needs --data")]
        with threadpool_limits(1):
            for row in rows:
                cells = row.work, row.ours, row.peer, row.target, VERDICTS[row.met]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
