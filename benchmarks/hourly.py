"""The hourly work of a fleet and of the service, against release 0.1.0 in the same run."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks._sites import KINDS, SERVICE_ENDS, hour_of, readings, write_listing
from benchmarks.measure import Process, Row, process
from benchmarks.service import measured

RELEASED = "fb74944"
ROOT = Path(__file__).resolve().parents[1]
_WITH_BYTES = (
    "import sys; from spancast.cli.main import main; import spancast.cli.site\n"
    "def written(): return int(open('/proc/self/io').read().split()[3])\n"
    "before = written(); main(); print(written() - before)"
)


@dataclass
class Release:
    """A fleet of copies of one farm and one town, each with a year of readings."""

    source: Path
    folder: Path
    count: int
    hours: int = 0

    def __post_init__(self) -> None:
        self.feeds = {kind: readings(kind, 400, 0) for kind in KINDS}
        self.out, self.pair = self.folder / "out", self.folder / "pair"
        self.env = os.environ | {"PYTHONPATH": str(self.source), "SPANCAST_TOKEN": ""}
        # As installed: compiled once.
        self.env |= {"PYTHONDONTWRITEBYTECODE": ""}
        self.folder.mkdir()
        for stop in ("2024-10-15", SERVICE_ENDS):
            for kind, feed in self.feeds.items():
                feed[feed.index < stop].to_csv(self.folder / f"{kind}.csv")
            self.fleet(2, self.pair)
        for number in range(self.count):
            shutil.copytree(self.pair / f"s{number % 2}", self.out / f"s{number}")

    def python(self, *arguments: object) -> Process:
        return process(sys.executable, *arguments, env=self.env)

    def fleet(self, count: int, out: Path, *more: object) -> Process:
        listing = write_listing(self.folder, [f"{KINDS[n % 2]}.csv" for n in range(count)])
        return self.python("-m", "spancast", "fleet", listing, "--out", out, "--jobs", 1, *more)

    def next_hour(self) -> None:
        for kind, feed in self.feeds.items():
            (self.folder / f"{kind}.csv").write_text(hour_of(feed, self.hours))
        self.hours += 1

    def site_milliseconds(self, *more: object) -> float:
        """The CPU of one more site in the next hour's run."""
        self.next_hour()
        few, many = self.fleet(2, self.pair, *more), self.fleet(self.count, self.out, *more)
        return 1000 * (many.cpu - few.cpu) / (self.count - 2)

    def posts_a_second(self, hours: int) -> float:
        command = [sys.executable, "-m", "spancast", "serve", self.out, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=self.env) as server:
            try:
                address, rates = server.stdout.readline().split("//")[-1].strip(), []
                for _ in range(hours):
                    bodies = [hour_of(feed, self.hours) for feed in self.feeds.values()]
                    self.hours += 1
                    posts = [
                        ("POST", f"/sites/s{n}/readings", bodies[n % 2]) for n in range(self.count)
                    ]
                    half = self.count // 2
                    rates.append(measured(address, [posts[:half], posts[half:]]).rate)
                return median(rates[1:])  # the first hour starts the workers
            finally:
                server.terminate()

    def single_updates(self, site: int) -> tuple[Process, float]:
        """The middle one of three `spancast update` processes, and the kilobytes written."""
        model, news, runs = self.out / f"s{site}" / "model.spancast", self.folder / "new.csv", []
        for hour in range(self.hours, self.hours + 3):
            news.write_text(hour_of(self.feeds[KINDS[site]], hour))
            runs.append(self.python("-c", _WITH_BYTES, "update", model, news, "--out", os.devnull))
        middle = sorted(runs, key=lambda one: one.wall)[1]
        return middle, median(int(one.output) for one in runs) / 1000


def compared(ours: Release, old: Release) -> Iterator[Row]:
    # The median of three hours leaves out one in which the sites learn or calibrate.
    hours = [
        (ours.site_milliseconds("--pages", "brief"), old.site_milliseconds()) for _ in range(5)
    ]
    cpu, then = (median(column) for column in zip(*hours[2:], strict=True))
    work = "A site's ordinary hourly update in a fleet, with its page"
    yield Row(work, f"{cpu:.1f} ms of CPU", f"0.1.0: {then:.1f} ms", "a third", cpu <= then / 3)
    cpu = median(ours.site_milliseconds("--pages", "none") for _ in range(3))
    yield Row("The same, with --pages none", f"{cpu:.1f} ms of CPU", "", "a third", cpu <= then / 3)
    rate, then = ours.posts_a_second(4), old.posts_a_second(4)
    work = "Posts to the service, two clients"
    yield Row(work, f"{rate:.0f} a second", f"0.1.0: {then:.0f}", "three times", rate >= 3 * then)
    for site, kind in enumerate(KINDS if sys.platform == "linux" else ()):
        (now, written), (then, wrote) = ours.single_updates(site), old.single_updates(site)
        work = f"`spancast update`, an hour of {kind}"
        times = [f"{one.wall:.2f} s, {one.cpu:.2f} s of CPU" for one in (now, then)]
        yield Row(f"{work}: the process", times[0], f"0.1.0: {times[1]}", "1 s", now.wall < 1)
        sizes = f"{written:,.0f} kB", f"0.1.0: {wrote:,.0f} kB"
        yield Row(f"{work}: written", *sizes, "200 kB", written < 200)


def run(count: int = 100) -> Iterator[Row]:
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASED, "src"])
    with TemporaryDirectory() as name, tarfile.open(fileobj=io.BytesIO(archive)) as sources:
        folder = Path(name)
        sources.extractall(folder, filter="data")
        ours = Release(ROOT / "src", folder / "ours", count)
        yield from compared(ours, Release(folder / "src", folder / "old", count))
