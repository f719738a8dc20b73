"""The Python API explains itself, and refuses options that do not apply."""

import inspect
import pydoc
import re
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import generated
import numpy as np
import pandas as pd
import pytest

import spancast as sc
from spancast.cli.main import main
from spancast.cli.parser import build_parser
from spancast.fleet.listing import read_listing
from spancast.kinds import KINDS
from spancast.options import ForecastOptions, ReadOptions, kinds_taking, options_in

OPTIONS = options_in(ForecastOptions) | options_in(ReadOptions)


@pytest.fixture(scope="module")
def fitted():
    times = pd.date_range("2024-01-01", periods=48 * 30, freq="30min", tz="UTC")
    power = pd.Series(np.random.default_rng(0).uniform(1, 9, len(times)), times, name="<b>x</b>")
    return sc.WindForecaster(method="paper", unit="MW").fit(power)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_help_shows_each_option_of_the_kind_with_its_type_default_and_meaning(kind):
    forecaster = getattr(sc, kind.forecaster)
    parameters = inspect.signature(forecaster).parameters
    text = " ".join(pydoc.plain(pydoc.render_doc(forecaster)).replace(" |  ", " ").split())
    taken = {name for name in OPTIONS if kind.name in kinds_taking(name)} - {"kind"}
    assert set(parameters) == taken | {"weather"}
    assert ("holidays" in taken, "capacity" in taken) == (not kind.generates, kind.generates)
    assert "coverage : float, default 0.9 The share of outcomes that the band holds." in text
    for name in taken:
        assert parameters[name].default == OPTIONS[name].default
        assert OPTIONS[name].meaning.endswith(".")
        assert OPTIONS[name].meaning in text
        assert not hasattr(sc.Forecaster, name), "the option would hide this attribute"


def test_an_option_can_be_read_but_not_changed():
    model = sc.WindForecaster(known_ahead="a,b", tz="utc")
    assert (model.known_ahead, model.tz, model.weather) == (("a", "b"), "UTC", None)
    with pytest.raises(AttributeError):
        model.capacity = 3


def test_an_option_of_another_kind_is_refused(capsys):
    with pytest.raises(sc.InputError, match=r"capacity= is for wind.*not apply to load"):
        sc.LoadForecaster(capacity=500)
    with pytest.raises(sc.InputError, match="holidays= is for load"):
        sc.WindForecaster(holidays="NOPE")
    assert main(["forecast", "none.csv", "--kind", "load", "--available", "a"]) == 2
    assert "--available is for wind" in capsys.readouterr().err


def test_a_class_keeps_its_kind():
    with pytest.raises(sc.InputError, match="Use LoadForecaster"):
        sc.WindForecaster(kind="load")
    assert sc.WindForecaster(kind="Wind").options == sc.WindForecaster(kind=None).options


def test_a_site_takes_the_defaults_that_apply_and_no_option_of_its_own_that_does_not(tmp_path):
    (tmp_path / "sites.toml").write_text(
        '[defaults]\nfile = "a.csv"\nkind = "wind"\ncapacity = 5\nholidays = "ES"\n'
        '[sites.farm]\n[sites.town]\nkind = "load"\n[sites.slip]\nholidays = "FR"\n'
    )
    farm, town, slip = map((listing := read_listing(tmp_path / "sites.toml")).site, listing.names)
    taken = [site.forecaster().options for site in (farm, town)]
    assert [(one.capacity, one.holidays) for one in taken] == [(5, None), (None, "ES")]
    with pytest.raises(sc.InputError, match="holidays= is for load"):
        slip.forecaster()


def test_forecasters_and_forecasts_show_themselves(fitted):
    unfitted = sc.LoadForecaster(holidays="ES")
    assert repr(unfitted) == "LoadForecaster(holidays='ES', horizon='24h'), not fitted"
    assert 'fitted on "<b>x</b>" in MW, from 2024-01-01' in repr(fitted)
    assert "&lt;b&gt;x" in fitted._repr_html_()
    assert "<b>" not in fitted._repr_html_() + sc.WindForecaster(column="<b>")._repr_html_()
    forecast = replace(fitted.predict(), unit="<i>")
    assert repr(forecast).startswith("Forecast of wind issued 2024-01-31 00:00 UTC, with a 90%")
    assert "<th>median</th>" in forecast._repr_html_()
    assert "<i>" not in forecast._repr_html_()


def test_the_result_types_and_the_version_are_exported(fitted):
    assert isinstance(fitted.predict(), sc.Forecast)
    assert all(getattr(sc, name) for name in sc.__all__)
    assert sc.__version__ == version("spancast")


@pytest.mark.parametrize("given", ["-33.9,151.2", "33.9°S, 151.2 e", (-33.9, 151.2)])
def test_a_location_is_read_as_people_give_it(given):
    assert ForecastOptions(location=given).location == (-33.9, 151.2)


@pytest.mark.parametrize(
    "given", ["151.2,-33.9", "33.9", "33,9,151,2", "3E,40N", "Madrid", "nan,3"]
)
def test_a_bad_location_is_refused(given):
    with pytest.raises(sc.InputError, match=r"location=.*latitude"):
        ForecastOptions(location=given)


def test_a_southern_location_is_not_taken_for_a_flag():
    args = build_parser().parse_args(["forecast", "a.csv", "--location", "-33.9,151.2"])
    assert args.location == "-33.9,151.2"


def test_help_on_the_command_line_needs_no_pandas():
    code = "import sys, spancast.cli.parser as p; p.build_parser(); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_forecasters_public_names_are_those_of_the_manual():
    model = sc.LoadForecaster()
    options = set(inspect.signature(sc.LoadForecaster).parameters)
    public = {name for name in dir(model) if not name.startswith("_")} - options
    manual = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")
    assert {name for name in public if not re.search(rf"`\.{name}\b", manual)} == set()


def test_scikit_learn_clones_a_forecaster_whether_fitted_or_loaded(tmp_path):
    clone = pytest.importorskip("sklearn.base").clone
    model = sc.LoadForecaster(column="load", quantiles=[0.1, 0.9], horizon="6h", tz="Europe/Madrid")
    model.fit(generated.town_load(10)).save(tmp_path / "site.spancast")
    for original in (model, sc.load(tmp_path / "site.spancast")):
        twin = clone(original)
        assert type(twin) is sc.LoadForecaster and "not fitted" in repr(twin)
        assert (twin.options, twin.read_options) == (model.options, model.read_options)
