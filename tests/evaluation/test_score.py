import json

import numpy as np
import pandas as pd
import pytest
import scoringrules
from generated import town_load
from scored_tables import issued_hourly

import spancast as sc
from spancast.cli.main import main
from spancast.evaluation import forecast_table

LOAD = town_load(100, start="2024-02-01", tz="Europe/Madrid")["load"]
TABLE = issued_hourly(LOAD)
SINGLE = TABLE[TABLE["issued"] == TABLE["time"]].drop(columns="issued")
POINT = SINGLE[["time", "median"]]


def errors_of(table, load=LOAD):
    return table["median"] - load.reindex(table["time"]).to_numpy()


def test_scores_and_breakdowns_equal_a_plain_groupby(monkeypatch):
    monkeypatch.setattr(forecast_table, "_VALUES_AT_ONCE", 1)
    monkeypatch.setattr(forecast_table, "_FEWEST_ROWS_AT_ONCE", 777)
    holed = LOAD.drop(LOAD.index[1000:1030])
    scores = sc.score(TABLE, holed).scores
    table = TABLE.assign(actual=holed.reindex(TABLE["time"]).to_numpy()).dropna()
    actual, lower, median, upper = table[["actual", "lower", "median", "upper"]].to_numpy().T
    pinballs = [
        scoringrules.quantile_score(actual, *pair)
        for pair in ((lower, 0.05), (median, 0.5), (upper, 0.95))
    ]
    each = pd.DataFrame(
        {
            "pinball": np.mean(pinballs, axis=0),
            "winkler": scoringrules.interval_score(actual, lower, upper, 0.1),
            "coverage": (lower <= actual) & (actual <= upper),
            "width": upper - lower,
            "mae": abs(median - actual),
            "bias": median - actual,
        },
        table.index,
    )
    assert (scores["count"], scores["unscored"]) == (len(table), 90)
    assert {name: scores[name] for name in each} == pytest.approx(each.mean().to_dict())
    assert scores["rmse"] == pytest.approx(np.sqrt((each["bias"] ** 2).mean()))
    assert scores["readings"]["missing"] == scores["readings"]["longest_gap_hours"] == 30
    time = table["time"].dt
    groups = {
        ("by_lead", "hours"): (table["time"] - table["issued"]) / pd.Timedelta("1h") + 1,
        ("by_hour", "hour"): time.hour,
        ("by_month", "month"): time.strftime("%Y-%m"),
        ("by_day", "day"): time.strftime("%Y-%m-%d"),
    }
    for (name, key), group in groups.items():
        found, expected = pd.DataFrame(scores[name]).set_index(key), each.groupby(group).mean()
        assert list(found.index) == list(expected.index)
        assert found[each.columns].to_numpy() == pytest.approx(expected.to_numpy())
    for level in scores["by_level"]:
        low, high = level["median_between"]
        assert level["mae"] == pytest.approx(
            each["mae"][table["median"].between(low, high)].mean(), rel=0.01
        )
    assert [row["pinball"] for row in scores["by_quantile"]] == pytest.approx(
        np.mean(pinballs, axis=1)
    )


def test_the_verdict_tells_good_from_bad():
    assert "beats the best simple baseline, and its 90% band holds" in sc.score(TABLE, LOAD).verdict
    poor = issued_hourly(LOAD, noise=200)
    poor = poor.assign(lower=poor["median"] - 100, upper=poor["median"] + 100)
    assert (
        "is worse than the best simple baseline, and its 90% band is too narrow"
        in sc.score(poor, LOAD).verdict
    )
    assert "is wider than it needs" in sc.score(TABLE.assign(lower=0, upper=9000), LOAD).verdict
    assert "so far, perhaps by chance" in sc.score(TABLE[:200], LOAD).verdict


def test_runs_of_misses_are_found_only_where_they_are():
    assert "in runs" not in sc.score(TABLE, LOAD).verdict
    shifted = TABLE.copy()
    shifted.loc[TABLE["time"].dt.day == 9, ["lower", "median", "upper"]] += 90
    assert "Misses come in runs" in sc.score(shifted, LOAD).verdict


@pytest.mark.parametrize(
    ("names", "levels"),
    [
        (["p10", "P50", "p90"], [0.1, 0.5, 0.9]),
        (["P90 (MW)", "P50 (MW)", "P10 (MW)"], [0.1, 0.5, 0.9]),
        (["quantile_P05", "forecast", "quantile_P95"], [0.05, 0.5, 0.95]),
        (["q0.025", "Wind forecast [MW]", "q975"], [0.025, 0.5, 0.975]),
        (["0.1", "0.5", "0.9"], [0.1, 0.5, 0.9]),
        (["10%", "mean", "90%"], [0.1, 0.5, 0.9]),
        (["POE90", "POE50", "POE10"], [0.1, 0.5, 0.9]),
        (["yhat_lower", "yhat", "yhat_upper"], [0.05, 0.5, 0.95]),
        (["Forecast Low", "Forecast", "Forecast High"], [0.05, 0.5, 0.95]),
        (["ARIMA-lo-80", "ARIMA", "ARIMA-hi-80"], [0.1, 0.5, 0.9]),
        (["lower_5", "prediction", "upper_95"], [0.05, 0.5, 0.95]),
        (["lower95", "median", "upper95"], [0.025, 0.5, 0.975]),
    ],
)
def test_vendors_names_are_understood(names, levels):
    scores = sc.score(SINGLE[:300].set_axis(["time", *names], axis=1), LOAD).scores
    assert scores["levels"] == levels
    assert scores["nominal_coverage"] == pytest.approx(levels[2] - levels[0])
    assert scores["width"] == pytest.approx(32.9)
    assert scores["mae"] == pytest.approx(errors_of(SINGLE[:300]).abs().mean())


def test_a_point_is_scored_beside_points_at_the_lead_that_is_given():
    table = POINT.rename(columns={"median": "acme"}).assign(actual=1.0)
    result = sc.score(table, LOAD, lead="2h")
    scores, persistence = result.scores, result.scores["baselines"]["persistence"]
    assert "coverage" not in scores and "made 2 h ahead" in result.verdict
    assert scores["crps"] == pytest.approx(scores["mae"])
    assert persistence["mae"] == pytest.approx(LOAD.diff(2)[POINT["time"]].abs().mean())
    assert persistence["skill"]["pinball"] == pytest.approx(1 - scores["mae"] / persistence["mae"])


def test_against_counts_only_shared_issues_and_levels():
    other = issued_hourly(LOAD, first_day=50, leads=2, noise=20, seed=1)[:-2]
    result = sc.score(TABLE, LOAD, against=other[["issued", "time", "median"]])
    against, shared = (
        result.scores["against"],
        TABLE.merge(other, on=["issued", "time"], suffixes=("", "_")),
    )
    assert (against["count"], against["levels"]) == (len(shared), [0.5])
    assert against["ours"]["mae"] == pytest.approx(errors_of(shared).abs().mean())
    assert against["skill"]["mae"] == pytest.approx(0.5, abs=0.05)
    assert result.verdict.startswith("The forecast table beats the other table")
    assert "is worse than the other" in sc.score(other, LOAD, against=TABLE).verdict
    assert "is no better than the other" in sc.score(TABLE, LOAD, against=TABLE).verdict


def test_against_pairs_the_closest_issues_when_none_are_shared():
    other = SINGLE.assign(issued=SINGLE["time"] - pd.Timedelta("110min"))
    against = sc.score(TABLE, LOAD, against=other).scores["against"]
    assert against["count"] == len(other)
    assert against["ours"]["mean_lead_hours"] == pytest.approx(3, abs=0.01)


def test_finer_forecasts_are_averaged_and_finer_readings_too():
    fine = town_load(30, "15min")["load"]
    table = (fine + 7).rename("forecast").reset_index()
    assert sc.score(table, fine).scores["period_minutes"] == 15
    hourly = fine.resample("1h").mean()
    assert sc.score(table, hourly).scores["mae"] == pytest.approx(7)
    assert sc.score((hourly + 7).rename("forecast").reset_index(), fine).scores[
        "mae"
    ] == pytest.approx(7)


def test_what_is_left_out_or_mended_is_said():
    table = TABLE.copy()
    table.loc[5, "issued"] += pd.Timedelta("3h")
    table.loc[50, "upper"] = np.nan
    table.loc[60, "lower"] += 100
    result = sc.score(table, LOAD / 1000)
    assert result.scores["count"] == len(TABLE) - 2
    for words in ("after their period began", "empty cells", "crossed", "Check their units"):
        assert words in result.verdict


def test_columns_that_only_look_like_quantiles_are_refused():
    members = {
        str(n): POINT["median"] + shift
        for n, shift in zip(range(1, 100, 33), (0, 9, 3), strict=True)
    }
    with pytest.raises(sc.InputError, match="out of order"):
        sc.score(POINT[["time"]].assign(**members), LOAD)


def test_hour_ending_forecasts():
    late = POINT.assign(time=POINT["time"] + pd.Timedelta("1h"))
    assert (
        sc.score(late, LOAD, forecast_stamps="end").scores["mae"]
        == sc.score(POINT, LOAD).scores["mae"]
    )


@pytest.mark.parametrize(
    ("table", "load", "options", "words"),
    [
        (TABLE, LOAD[:300], {}, "nothing can be scored"),
        (TABLE, LOAD.tz_convert(None), {}, "Pass tz="),
        (TABLE.drop(columns="issued"), LOAD, {}, "several forecasts"),
        (SINGLE.set_axis(["time", "a", "b", "c"], axis=1), LOAD, {}, "forecast_column="),
        (POINT[::24], LOAD, {}, "every 24 hours"),
        (POINT.assign(time=POINT["time"] + pd.Timedelta("30min")), LOAD, {}, "None is left"),
        (
            SINGLE.set_axis(["time", "p10", "p50", "p90"], axis=1),
            LOAD,
            {"coverage": 0.9},
            "no quantiles at 0.05",
        ),
        (TABLE[:300], LOAD, {"against": TABLE[900:]}, "share no period"),
        (POINT, LOAD, {"lead": "soon"}, 'lead="soon"'),
        (POINT, LOAD, {"horizon": "6h"}, 'no option "horizon"'),
    ],
)
def test_bad_input_gets_one_line(table, load, options, words):
    with pytest.raises(sc.InputError, match=words) as fault:
        _ = sc.score(table, load, **options).scores
    assert "\n" not in str(fault.value)


def test_one_forecast_with_no_past_still_gives_strict_json_and_a_page(tmp_path):
    table = pd.DataFrame({"time": LOAD.index[:1], "lower": 0.0, "upper": 1500.0})
    result = sc.score(table, LOAD)
    result.save(tmp_path)
    scores = json.loads((tmp_path / "scores.json").read_text(), parse_constant=pytest.fail)
    assert scores == result.scores
    assert set(scores["baselines"].values()) == {None}


def test_the_command_prints_and_writes(tmp_path, capsys):
    ours, theirs, load = (str(tmp_path / name) for name in ("ours.csv", "acme.csv", "load.csv"))
    TABLE.to_csv(ours, index=False)
    issued_hourly(LOAD, noise=20).to_csv(theirs, index=False)
    LOAD.to_csv(load)
    assert main(["score", ours, load, "--against", theirs, "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out.startswith("ours.csv beats acme.csv")
    assert main(["score", ours, load, "--against", theirs, "--json"]) == 0
    assert capsys.readouterr().out == (tmp_path / "scores.json").read_text()


def test_a_result_shows_its_verdict_and_scores_in_a_shell_and_a_notebook():
    result = sc.score(TABLE[:900], LOAD.rename("<b>"), unit="MW")
    result.title = "<b>"
    for shown in (repr(result), result._repr_html_()):
        assert "beats the best" in shown and "Last week" in shown
    assert "&lt;b&gt;" in result._repr_html_()
