"""What the verdict must not hide: flags, bad hours, the night, and unfair comparisons."""

import numpy as np
import pandas as pd
import pytest
from generated import town_load
from scored_tables import issued_hourly

import spancast as sc
from spancast.evaluation.coverage_tests import failing_hours
from spancast.evaluation.losses import Tally
from spancast.report.verdict import hour_spans

LOAD = town_load(110, start="2024-04-01", tz="Europe/Madrid")["load"]
TABLE = issued_hourly(LOAD)
BAND = ["lower", "median", "upper"]


def held(table, load):
    return (
        load.reindex(table["time"]).reset_index(drop=True).between(table["lower"], table["upper"])
    )


def test_the_verdict_gives_the_result_with_flagged_readings_too():
    stuck = LOAD.copy()
    stuck.iloc[1500:1860] = stuck.iloc[1500]
    stuck.iloc[2000] = -9999
    result = sc.score(TABLE, stuck)
    scores, real = result.scores, TABLE["time"] != LOAD.index[2000]
    assert scores["flagged"] == scores["unscored"] > 1000
    assert scores["with_flagged"]["count"] == real.sum()
    assert scores["with_flagged"]["coverage"] == pytest.approx(held(TABLE, stuck)[real].mean())
    assert f": {scores['flagged']:,}. With them, its band held 7" in result.verdict
    assert "too narrow if the flagged readings are real" in result.verdict.split("\n")[0]


def test_a_few_flags_are_counted_and_none_are_not_mentioned():
    assert "flagged" not in sc.score(TABLE, LOAD).verdict
    coded = LOAD.mask(LOAD.index == LOAD.index[2000], -9999)
    assert "flagged (a logger's code): 3." in sc.score(TABLE, coded).verdict


def test_the_verdict_names_the_hours_in_which_the_band_fails():
    # These widths hold 73% and 93%, and so 90% over all.
    reach = np.where(TABLE["time"].dt.hour.between(17, 20), 11.0, 18.4)
    table = TABLE.assign(lower=TABLE["median"] - reach, upper=TABLE["median"] + reach)
    result = sc.score(table, LOAD)
    assert result.scores["failing_hours"] == [17, 18, 19, 20]
    assert "holds overall, but fails from 17:00 to 21:00." in result.verdict
    assert hour_spans([0, 6, 22, 23]) == "from 06:00 to 07:00 and from 22:00 to 01:00"


@pytest.mark.parametrize("days", [14, 80])
def test_a_true_band_is_seldom_said_to_fail_in_any_hour(days):
    """Its errors last for days, and are shared by neighbouring hours, as the weather's are."""
    outcomes, rng, named = sc.score(TABLE, LOAD).outcomes, np.random.default_rng(days), []
    for _ in range(100):
        errors = 0.6 * np.convolve(rng.normal(size=24 * days + 47), np.ones(48), "valid") / 48**0.5
        errors += 0.8 * rng.normal(size=24 * days)
        tally = Tally(len(outcomes.starts))
        hits = {"coverage": abs(errors) < 1.645, "band_count": np.ones(len(errors))}
        tally.add(hits, np.arange(len(errors)))
        named.append(bool(failing_hours(tally, outcomes, 0.9, 1)))
    assert np.mean(named) <= 0.07


def test_forecasts_made_at_other_leads_are_not_ranked(tmp_path):
    table = TABLE[TABLE["issued"] == TABLE["time"]]
    paths = [tmp_path / name / "forecasts.csv" for name in ("ours", "acme")]
    for path, hours, noise in zip(paths, (5, 25), (0, 30), strict=True):
        path.parent.mkdir()
        own = table.assign(issued=table["time"] - pd.Timedelta(hours=hours))
        own.assign(**{name: own[name] + noise for name in BAND}).to_csv(path, index=False)
    headline = sc.score(paths[0], LOAD, against=paths[1]).verdict.split("\n")[0]
    assert headline.startswith("ours/forecasts.csv looks 6 h ahead and acme/forecasts.csv 26 h")
    assert "beats" not in headline


def test_every_shared_period_counts_though_only_some_have_issues_alike():
    other = TABLE[TABLE["issued"] == TABLE["time"]]
    early = np.where(other["time"].dt.hour < 12, 70, 1500).astype("m8[m]")
    against = sc.score(TABLE, LOAD, against=other.assign(issued=other["time"] - early))
    assert not against.scores["against"]["same_lead"]
    assert against.scores["against"]["count"] == len(other)


@pytest.mark.parametrize("unit", ["kW", "kWh"])
def test_a_stated_unit_is_converted_and_an_unstated_one_leads_the_verdict(unit):
    other = TABLE[["issued", "time"]].assign(forecast=1000 * TABLE["median"])
    headline = sc.score(TABLE, LOAD, against=other, unit="MW").verdict.split("\n")[0]
    assert "other table is 1,000 times as large as the readings" in headline
    other = other.rename(columns={"forecast": f"forecast ({unit})"}).assign(capacity_MW=2.0)
    result = sc.score(TABLE, LOAD, against=other, unit="MW")
    assert result.scores["against"]["skill"]["mae"] == pytest.approx(0, abs=1e-9)
    assert f"converted from {unit} to MW" in result.verdict


def test_a_shared_80_percent_band_is_named_so():
    ours = TABLE.assign(p10=TABLE["median"] - 12.8, p90=TABLE["median"] + 12.8)
    result = sc.score(ours, LOAD, against=ours.drop(columns=["lower", "upper"]))
    assert "at the quantiles that both give: 10%, 50%, 90%" in result.verdict
    assert f"<p>{result.verdict.splitlines()[0]}</p>" in result.page().html("x")
    (section,) = (one for one in result.page().sections if one.title == "Head to head")
    assert "Coverage of the 80% band" in [str(row[0]) for row in section.blocks[1].rows]


def test_the_test_of_a_narrow_band_is_said_of_its_coverage_and_not_of_its_width():
    table = TABLE.assign(lower=TABLE["median"] - 10, upper=TABLE["median"] + 10)
    (line,) = (one for one in sc.score(table, LOAD).verdict.split("\n") if "band held" in one)
    coverage, width = line.split(". Its mean width was ")
    assert f"held {held(table, LOAD).mean():.1%}" in coverage and width == "20.0."
    assert "the gap from its promise is more than chance" in coverage


def test_runs_of_misses_are_given_with_the_forecasts_that_they_were_counted_on():
    is_off = (TABLE["time"].dt.day % 10 == 0) & (TABLE["issued"] == TABLE["time"])
    table = TABLE.assign(**{name: TABLE[name] + 100 * is_off for name in BAND})
    missed = ~held(table, LOAD)[table["issued"] == table["time"]]
    after_a_miss = missed[missed.shift(fill_value=False)].mean()
    assert (
        f"only each issue's first period ({len(missed):,} forecasts), the band missed "
        f"{missed.mean():.0%} of the time, but {after_a_miss:.0%} of the time right after a miss"
    ) in sc.score(table, LOAD).verdict
