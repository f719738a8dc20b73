import pytest

import spancast as sc
from spancast.fleet.listing import read_listing

SITE = '[sites.a]\nfile = "a.csv"\nkind = "load"\n'


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "sites.toml").write_text(text, "utf-8")
        return read_listing(tmp_path / "sites.toml")

    return read


def test_a_site_overrides_the_defaults_and_its_paths_start_at_the_list(read, tmp_path):
    text = '\ufeff[defaults]\nkind = "wind"\nissue-at = 10:00:00\nweather = "w/all.csv"\n' + SITE
    site = read(text).site("a")
    options = site.forecaster().options
    assert (options.kind, options.issue_at) == ("load", "10:00")
    assert site.source("file") == [str(tmp_path / "a.csv")]
    assert site.source("weather") == [str(tmp_path / "w/all.csv")]


def test_another_spelling_of_a_setting_is_no_change(read):
    def listing(more):
        return read(SITE + more).site("a").listing()

    assert listing("") == listing('horizon = "1d"\ncoverage = "0.9"') != listing("coverage = 0.8")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("[site.a]", 'Did you mean "sites"'),
        ("[defaults]\nhorizn = 1\n" + SITE, 'Did you mean "horizon"'),
        ("[sites.a]\nfile = a.csv", "line 2"),
        ("", "lists no sites"),
        ("[[sites]]", "must be a table"),
        ('[sites]\na = "a.csv"', "must be a table"),
        (SITE + '[groups]\nall = ["a", "b"]', '"b" is not among the sites'),
        (SITE + '[groups]\nall = ["a", "a"]', "stands twice"),
        (SITE + '[groups.all]\nsites = ["a"]', 'all = ["a", "b"]'),
        (SITE + '[groups]\nA = ["a"]', "Rename"),
        ('[sites."summary.csv"]', "Rename"),
    ],
)
def test_a_bad_list_is_refused(read, text, told):
    with pytest.raises(sc.InputError) as caught:
        read(text)
    assert told in str(caught.value) and "sites.toml" in str(caught.value)
