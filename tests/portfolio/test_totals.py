"""Totals and net load, against sums whose distribution is known."""

from dataclasses import replace

import numpy as np
import pytest
from exact_sites import START, correlated_scores, named, site, tables
from scipy.stats import norm

from spancast.arrays import DAY
from spancast.errors import InputError
from spancast.history.clock import Clock
from spancast.portfolio import replay
from spancast.portfolio.replay import at_issues_of
from spancast.portfolio.reserve_scores import fixed_reserve
from spancast.portfolio.structure import Group

EDGE = norm.ppf(0.95)


def total(sites, days=slice(-1, None), options=None, **group):
    sites = named(sites)
    return tables([Group("all", list(sites), options or {}, **group)], sites, days)["all"]


def width(rows):
    return rows["upper"] - rows["lower"]


@pytest.mark.parametrize(
    ("count", "between"), [(10, 0), (10, 0.4), (3, 1), (1000, 0), (1000, 0.02)]
)
def test_the_band_is_that_of_the_exact_sum_even_with_more_sites_than_days(count, between):
    scores = correlated_scores(count, 90, between, in_time=0.7)
    rows = total(map(site, scores), options={"quantiles": [0.25]})
    exact = np.sqrt(count + count * (count - 1) * between)
    for column, score in (("lower", -EDGE), ("q0.25", norm.ppf(0.25)), ("upper", EDGE)):
        assert (rows[column] - 100 * count).mean() / exact == pytest.approx(score, rel=0.1)
    assert rows["mean"] == pytest.approx(100 * count)


def test_skewed_sites_add_as_a_plain_simulation_does():
    scores = correlated_scores(5, 90, 0.3)
    rows = total([site(own, warp=np.exp) for own in scores], options={"threshold": 512})
    sums = (100 + np.exp(correlated_scores(5, 5000, 0.3, seed=1))).sum(axis=0)
    for column, level in (("lower", 0.05), ("median", 0.5), ("upper", 0.95)):
        assert rows[column].mean() - 500 == pytest.approx(np.quantile(sums, level) - 500, rel=0.1)
    assert rows["above"].mean() == pytest.approx((sums > 512).mean(), abs=0.02)
    assert rows["mean"][0] == pytest.approx(sums.mean(), abs=0.2)


def test_a_correlation_that_grows_with_the_lead_is_followed():
    scores = correlated_scores(10, 90)
    scores[..., 6:] = correlated_scores(10, 90, 0.6)[..., 6:]
    widths = width(total(map(site, scores)))
    assert widths[0] < 0.7 * widths[-1]
    assert widths[-1] == pytest.approx(2 * EDGE * np.sqrt(10 + 90 * 0.6), rel=0.1)


def test_with_one_of_two_sites_out_the_total_is_the_other():
    scores, out = correlated_scores(2, 60), np.ones((60, 24))
    out[-1, :12] = 0
    working = site(scores[0], warp=np.exp)
    rows = total([working, site(scores[1], 100 * out, out, warp=np.exp)])
    own = 100 + np.exp([-EDGE, 0, EDGE])
    band = np.column_stack([rows[name] for name in ("lower", "median", "upper")])
    np.testing.assert_allclose(band[:12], np.tile(own, (12, 1)), atol=1e-4)
    assert (width(rows)[12:] > 1.2 * (own[2] - own[0])).all()


@pytest.mark.parametrize("between", [0, 0.6])
def test_a_site_with_a_short_record_is_taken_to_be_like_the_others(between):
    widths = []
    for seed in range(6):  # ten days' errors leave a twentieth to chance
        sites = list(map(site, correlated_scores(6, 90, between, seed=seed)))
        for young in sites[:3]:
            young.errors.cells[:80] = np.nan
        widths.append(width(total(sites)).mean())
    assert np.mean(widths) == pytest.approx(2 * EDGE * np.sqrt(6 + 30 * between), rel=0.04)


def test_with_no_record_sites_of_a_kind_are_taken_to_err_together_by_half():
    rows = total(map(site, correlated_scores(4, 1)))
    assert width(rows).mean() == pytest.approx(2 * EDGE * np.sqrt(4 + 12 * 0.5), rel=0.05)


@pytest.mark.parametrize("between", [0, 0.7])
def test_net_load_and_net_position_are_in_one_unit_with_the_reserve_of_the_real_dependence(between):
    load, wind = correlated_scores(2, 90, between)
    sites = [site(load, 500, 4), site(wind, 200_000, 3000, "wind", "kW")]
    net, position = (total(sites, risk=0.025, as_position=way) for way in (False, True))
    exact = norm.ppf(0.975) * np.sqrt(16 + 9 - 24 * between)
    assert net["mean"] == pytest.approx(300) and position["mean"] == pytest.approx(-300)
    for rows in (net, position):
        assert [rows["up"].mean(), rows["down"].mean()] == pytest.approx([exact] * 2, rel=0.08)
    assert total(sites, unit="GW")["mean"] == pytest.approx(0.3)


def test_upward_reserve_meets_a_fall_of_generation():
    load, wind = correlated_scores(2, 60)
    sites = [site(load, 500, 0.1), site(wind, 200, 3, "wind", warp=np.exp)]
    for as_position in (False, True):
        rows = total(sites, risk=0.05, as_position=as_position)
        assert (rows["down"] > 3 * rows["up"]).all()


def test_the_reserve_nears_its_risk_when_the_sites_bands_are_too_narrow():
    scores = 1.4 * correlated_scores(2, 150)
    sites = [site(scores[0]), site(scores[1], 50, kind="wind")]
    rows = total(sites, slice(90, None), risk=0.025)
    error = (scores[0] - scores[1])[90:].ravel() + 50 - rows["median"]
    unaided = norm.sf(norm.ppf(0.975) / 1.4)
    assert 0.02 < (error > rows["up"]).mean() < 0.6 * unaided


def test_no_outcome_reaches_an_earlier_forecast():
    sites = list(map(site, correlated_scores(2, 20, 0.5)))
    before = total(sites, slice(8, None))
    sites[0].errors.cells[10:] *= -1
    differs = total(sites, slice(8, None))["upper"] != before["upper"]
    assert before["issued"][differs].min() == START + 11 * DAY


def test_the_bid_is_the_totals_cheapest_quantile_on_the_side_of_its_kind():
    for kind, level in (("wind", 0.25), ("load", 0.75)):
        sites = [site(own, kind=kind) for own in correlated_scores(3, 30)]
        rows = total(sites, options={"imbalance_costs": "30,10", "quantiles": [level]})
        np.testing.assert_allclose(rows["bid"], rows[f"q{level}"])


def test_ramp_chances_are_those_of_the_summed_paths():
    scores = correlated_scores(3, 90, 0.3, in_time=0.8)
    rows = total([site(own, lead_in=1) for own in scores], options={"ramp": "1.5/1h"})
    exact = norm.sf(1.5 / np.sqrt((3 + 6 * 0.3) * 2 * (1 - 0.8)))
    for way in ("ramp_up", "ramp_down"):
        assert rows[way][1:].mean() == pytest.approx(exact, abs=0.03)


def test_a_site_that_has_stopped_gets_a_wider_fallback_that_holds():
    usual = 100 + 20 * np.sin(np.arange(24) / 24 * 2 * np.pi)
    going, whole = (site(own, usual) for own in correlated_scores(2, 60))
    readings = replace(whole.readings, values=whole.readings.values[: 50 * 24])
    stopped = replace(whole, issues=whole.issues[:50], readings=readings)
    rows = total(replay.aligned([going, stopped], going.issues), slice(49, None))
    late = rows["issued"] >= START + 50 * DAY
    actual = going.readings.at(rows["time"]) + whole.readings.at(rows["time"])
    assert (rows["stale"] == late).all() and width(rows)[late].min() > width(rows)[~late].max()
    assert ((rows["lower"] < actual) & (actual < rows["upper"]))[late].mean() > 0.9
    assert np.abs(rows["median"] - actual).max() < 10


def test_a_site_that_was_never_fitted_is_judged_by_its_own_few_readings():
    large, small = (
        site(scores, size, size / 50)
        for scores, size in zip(correlated_scores(2, 30), (1000, 10), strict=True)
    )
    readings = replace(small.readings, values=small.readings.values[:3])
    new = at_issues_of(replace(small, issues=small.issues[:0], readings=readings), large)
    assert total([large, new])["mean"] == pytest.approx(1010, abs=1)


@pytest.mark.parametrize(
    ("change", "advice"),
    [({"clock": Clock("UTC")}, "differ in tz"), ({"unit": "A"}, "unit of power")],
)
def test_sites_that_cannot_be_added_are_named(change, advice):
    one, other = map(site, correlated_scores(2, 2))
    with pytest.raises(InputError, match=f"s1.*{advice}"):
        total([one, replace(other, **change)])


def test_the_fixed_reserve_falls_short_as_often_and_no_smaller_one_does():
    need = np.random.default_rng(0).normal(size=1000)
    for shortfalls in (0, 25):
        fixed = fixed_reserve(need, shortfalls)
        assert (need > fixed).sum() == shortfalls < (need > fixed - 1e-9).sum()
