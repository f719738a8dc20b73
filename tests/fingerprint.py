"""What each method forecasts for a fixed site after a few steps of training, under its tag.

Saved weights suit only the inputs that they were trained on, so these numbers may change only
together with the tag. After raising a version, run: python tests/fingerprint.py
"""

import json
import sys
import warnings
import zlib
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import generated
import numpy as np

import spancast as sc
from spancast.forecasting import site
from spancast.kinds import KINDS
from spancast.methods.recipe import recipe_for
from spancast.models import training
from spancast.models.intervalnet import paper_search
from spancast.options import ForecastOptions
from spancast.storage.hints import outline

FOLDER = Path(__file__).with_name("fingerprints")
NAMES = [*(f"{kind}-{method}" for kind in KINDS for method in KINDS[kind].methods), "core"]
TOLERANCE = 5e-4
"""As a share of the largest number. Rounding on another machine stays far below it."""
STEPS = 20
"""Longer training would amplify that rounding."""


def _site_of(name):
    if name.startswith("load"):
        options = {"known_ahead": "temperature", "holidays": "ES"}
        return generated.town_load(44, tz="Europe/Madrid"), options
    farm = generated.wind_farm(24, "30min")
    if name.startswith("solar"):
        sun = np.maximum(np.sin((farm.index.hour + farm.index.minute / 60 - 6) * np.pi / 12), 0)
        plant = farm.assign(
            power=sun * (10 + farm["power"]), ghi=sun * (200 + 40 * farm["u100"].abs())
        )
        return plant[["power", "ghi"]].round(2), {"known_ahead": "ghi"}
    return (farm, {"known_ahead": "u100,v100"}) if "default" in name else (farm[["power"]], {})


def _method_numbers(name):
    (kind, method), (table, options) = name.split("-"), _site_of(name)
    model = sc.Forecaster(kind=kind, method=method, column=table.columns[0], **options)
    with (
        patch.object(training, "enumerate", lambda of: islice(enumerate(of), STEPS), create=True),
        patch.object(paper_search, "GENERATIONS", 3),
        warnings.catch_warnings(action="ignore"),
    ):
        engine = model.fit(
            table, issued=table.index[-1].floor("D") - np.timedelta64(3, "D")
        ).site.engine
    history = engine.history
    issued = engine.now + 3600 * np.array([0, 9, 31])
    places = np.unique(np.linspace(0, engine.schedule.most_periods - 1, 5).astype(int))
    issues = engine.schedule.issues(issued, issued, issued[:, None] + history.period * places)
    numbers = {}
    for issues.with_weather in (True, False):
        draft = engine.recipe.forecast(history, model.options, issues)
        for expert, knots in {"knots": draft.knots, **draft.experts}.items():
            label = expert if issues.with_weather else f"{expert} without weather"
            numbers[label] = np.nan_to_num(knots[..., [1, knots.shape[-1] // 2]]).ravel()
    return numbers


def _core_numbers():
    """The flags of a faulty feed, and the shape of what waits for its outcome."""
    table = generated.town_load(36)[["load"]]
    table.iloc[100], table.iloc[200], table.iloc[300:340], table.iloc[500:530] = -9999, 9e4, 801, 0
    with warnings.catch_warnings(action="ignore"):
        engine = sc.LoadForecaster(horizon="3h").fit(table).site.engine
    pending = {name: rows for name, rows in engine.track.pending.items() if ":" not in name}
    widths = {f"pending {name}": np.array([np.size(rows[0])]) for name, rows in pending.items()}
    return {"readings with each flag": np.bincount(engine.history.flags), **widths}


def tag(name):
    if name == "core":
        return {"version": site.CORE_VERSION}
    kind, method = name.split("-")
    recipe = recipe_for(ForecastOptions(kind=kind, method=method))
    return {"version": recipe.version, "fields": zlib.crc32(outline(recipe, {}).encode())}


def numbers(name):
    found = _core_numbers() if name == "core" else _method_numbers(name)
    return {label: [float(f"{value:.6g}") for value in values] for label, values in found.items()}


def stored(name):
    path = FOLDER / f"{name}.json"
    content = json.loads(path.read_text()) if path.exists() else {}
    return content.pop("tag", None), content


def agree(found, expected):
    def close(ours, theirs):
        same_size = len(ours) == len(theirs)
        return same_size and np.allclose(ours, theirs, 0, TOLERANCE * np.abs(theirs).max())

    return found.keys() == expected.keys() and all(close(found[k], expected[k]) for k in found)


def advice(name):
    version = "CORE_VERSION in forecasting/site.py" if name == "core" else "its recipe's version"
    return f"{name} has changed, but saved models would not learn again. Raise {version}."


def refresh(name):
    """Returns why it was refused, if it was."""
    (old_tag, old), new_tag, new = stored(name), tag(name), numbers(name)
    if old_tag == new_tag:
        return None if agree(new, old) else advice(name)
    if old_tag and old_tag["version"] > new_tag["version"]:
        return f"{name}: a version may only rise."
    rows = ({"tag": new_tag} | new).items()
    lines = (f" {json.dumps(label)}: {json.dumps(values)}" for label, values in rows)
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return None


if __name__ == "__main__":
    sys.exit("\n".join(filter(None, map(refresh, sys.argv[1:] or NAMES))) or None)
