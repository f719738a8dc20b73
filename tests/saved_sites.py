"""Small fitted sites on disk, for the tests of models, fleets and the service."""

import json
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import generated
import numpy as np
import pandas as pd

import spancast as sc
from spancast.cli.main import main
from spancast.storage.codec import arrays_in
from spancast.storage.model_file import VERSION, read_model
from spancast.storage.parts import write_parts

SPANCAST = [sys.executable, "-m", "spancast"]
FITTED = 24 * 30
"""So many of a feed's hourly rows are history. The rest is to come."""


@cache
def feed(seed=0):
    return generated.town_load(45, seed=seed)


@cache
def model_bytes(seed=0, weather=False):
    table = feed(seed)
    model = sc.LoadForecaster(horizon="6h", weather=table[["temperature"]] if weather else None)
    with TemporaryDirectory() as folder:
        model.fit(table[["load"]][:FITTED]).save(Path(folder) / "model")
        return (Path(folder) / "model").read_bytes()


def saved_model(path, seed=0, weather=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model_bytes(seed, weather))
    return path


def edit_document(path, old, new, version=VERSION):
    """Replace text in a model file's JSON, with sound checksums."""
    file = read_model(path)
    text = json.dumps(file.document, separators=(",", ":"))
    assert old in text
    arrays = {name: file.parts[name] for name, *_ in arrays_in(file.document)}
    write_parts(path, version, json.loads(text.replace(old, new)), arrays)
    return path


def outdated(path):
    """As if an earlier release had saved it."""
    return edit_document(path, '"tag":"', '"tag":"earlier ')


def news(first, stop=None, seed=0):
    """Readings that the saved model has not seen, counted in hours from its end."""
    return feed(seed)[["load"]][FITTED + first : FITTED + (first + 1 if stop is None else stop)]


def written(path, table):
    table.to_csv(path)
    return path


def without_audit(path):
    """A file's bytes, less an archive's audit columns, which say when each row was written."""
    if not path.name.endswith(".csv") or not ("archive" in path.name or "revisions" in path.name):
        return path.read_bytes()
    return b"".join(row.rsplit(b",", 3)[0] + b"\n" for row in path.read_bytes().splitlines())


def readings_in(path):
    history = sc.load(path).site.history
    index = pd.date_range(feed().index[0], periods=len(history.values), freq="h")
    return pd.Series(history.values, index).dropna()


def holds(path, table):
    return readings_in(path).reindex(table.index).tolist() == table["load"].tolist()


def command(*arguments):
    return main([str(argument) for argument in arguments])


def listed(folder, count, more=""):
    """A sites.toml of the sites s0, s1 and so on, with their files beside it."""
    text = '[defaults]\nkind = "load"\nhorizon = "6h"\n'
    for seed in range(count):
        written(folder / f"s{seed}.csv", feed(seed)[["load"]][:FITTED])
        text += f'[sites.s{seed}]\nfile = "s{seed}.csv"\n'
    (folder / "sites.toml").write_text(text + more)
    return folder / "sites.toml"


def contents_of(model):
    """The size and sum of each part of a model's record."""
    site = model.site
    pending, arrays = site.engine.track.pending, {"readings": model.site.history.values}
    arrays |= {f"feed {name}": feed.values for name, feed in model.site.history.feeds.items()}
    arrays |= {f"settled {name}": column for name, column in model.site.settled.items()}
    arrays |= {"finer": site.intake.finer}
    if pending:
        arrays["pending band"] = pending["band"][~pending["rehearsal"]]
    sums = {name: [one.size, float(np.nansum(one, dtype=float))] for name, one in arrays.items()}
    return sums | {"read_until": int(model.site.read_until)}
