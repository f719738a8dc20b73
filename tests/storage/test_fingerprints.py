import shutil

import fingerprint
import pytest

from spancast.history.history import History


@pytest.mark.parametrize("name", fingerprint.NAMES)
def test_what_a_method_learns_changes_only_with_its_tag(name):
    tag, numbers = fingerprint.stored(name)
    assert tag == fingerprint.tag(name), f"Run: python tests/fingerprint.py {name}"
    assert fingerprint.agree(fingerprint.numbers(name), numbers), fingerprint.advice(name)


def test_a_changed_input_is_noticed_and_cannot_be_refreshed_away(monkeypatch, tmp_path):
    monkeypatch.setattr(fingerprint, "FOLDER", shutil.copytree(fingerprint.FOLDER, tmp_path / "f"))
    ahead = History.ahead
    monkeypatch.setattr(History, "ahead", lambda self, at, issued: ahead(self, at - 3600, issued))
    before = fingerprint.stored("load-default")
    assert "Raise its recipe's version" in fingerprint.refresh("load-default")
    assert fingerprint.stored("load-default") == before
