import os
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
from saved_sites import edit_document, holds, model_bytes, news, saved_model

import spancast as sc
from spancast.notes import collected
from spancast.operation.update import lazily_loaded
from spancast.storage import damage
from spancast.storage.locks import BusyError, locked
from spancast.storage.model_file import read_model, write_model


@pytest.fixture
def path(tmp_path):
    return saved_model(tmp_path / "site.spancast")


def refusal(path):
    with pytest.raises(sc.InputError) as caught:
        sc.load(path)
    assert str(caught.value).startswith(str(path)) and "\n" not in str(caught.value)
    return str(caught.value)


def test_a_loaded_model_saves_the_same_bytes(path, tmp_path):
    model = sc.load(path)
    model.save(tmp_path / "copy")
    assert type(model) is sc.LoadForecaster
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()


def test_saving_between_updates_changes_no_bit(path):
    kept = sc.load(path)
    for first in range(0, 75, 25):
        kept.update(news(first, first + 25))
        lazily_loaded(path).update(news(first, first + 25)).save(path)
    pd.testing.assert_frame_equal(
        sc.load(path).predict().to_frame(), kept.predict().to_frame(), check_exact=True
    )


def test_a_copy_made_at_any_moment_of_a_save_is_a_whole_model(path, tmp_path):
    old = path.read_bytes()
    sc.load(path).update(news(0)).save(path)
    new = path.read_bytes()
    assert new[64 : len(old)] == old[64:]
    for length in np.linspace(len(old), len(new), 4, dtype=int):
        path.write_bytes(old + new[len(old) : length])
        assert not holds(path, news(0))
        sc.load(path).update(news(0)).save(path)
        assert path.read_bytes() == new


def test_an_hourly_update_appends_little_and_leaves_large_arrays_unread(path):
    sc.load(path).update(news(0)).save(path)
    model = lazily_loaded(path).update(news(1))
    model.predict()
    model.save(path)
    assert 0 < path.stat().st_size - len(model_bytes()) < 50_000
    assert set(model._opened.parts._parts) - set(model._opened.parts._contents)


def test_saving_what_has_not_changed_writes_nothing(path):
    lazily_loaded(path).save(path)
    sc.load(path).save(path)
    assert path.read_bytes() == model_bytes()


def test_the_file_stays_within_a_few_times_the_size_of_the_model(path, tmp_path):
    model, sizes = lazily_loaded(path), []
    for hour in range(60):
        model.update(news(hour)).save(path)
        sizes.append(path.stat().st_size)
    model.save(tmp_path / "copy")
    assert max(sizes) < 3.5 * (tmp_path / "copy").stat().st_size and min(np.diff(sizes)) < 0
    assert holds(path, news(0, 60)) and holds(tmp_path / "copy", news(0, 60))


def test_a_backup_by_hard_link_stays_as_it_was(path, tmp_path):
    os.link(path, tmp_path / "backup")
    sc.load(path).update(news(0)).save(path)
    assert (tmp_path / "backup").read_bytes() == model_bytes() and holds(path, news(0))


def test_an_update_notices_at_once_that_something_else_wrote_to_the_file(path):
    sc.load(path).update(news(0)).save(path)
    with path.open("r+b") as file:
        file.seek(len(model_bytes()) // 2)
        file.write(b"overwritten")
    with pytest.warns(sc.SpancastWarning, match="damaged"):
        lazily_loaded(path)


def test_silent_damage_is_refused_when_the_array_is_used(path, tmp_path):
    sc.load(path).update(news(0)).save(path)
    status = path.stat()
    with path.open("r+b") as file:
        file.seek(len(model_bytes()) // 2)
        file.write(b"overwritten")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    model = lazily_loaded(path)
    with pytest.raises(sc.InputError, match="damaged"):
        model.save(tmp_path / "copy")


@pytest.mark.slow
def test_a_cut_or_changed_file_gives_its_readings_with_a_note_or_is_refused(path):
    whole, readings, recovered = model_bytes(), sc.load(path).readings, 0
    anywhere = np.random.default_rng(0).integers(len(whole), size=8)
    places = [*range(0, 90, 6), *range(len(whole) - 400, len(whole), 90), *anywhere]
    damaged = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in places]
    damaged += [whole[:length] for length in np.linspace(0, len(whole) - 1, 6, dtype=int)]
    for content in damaged:
        path.write_bytes(content)
        try:
            with collected() as notes:
                assert sc.load(path).readings.equals(readings)
        except sc.InputError as fault:
            assert str(fault).startswith(str(path)) and "damaged" in str(fault)
        else:
            recovered += "model-damaged" in [note.code for note in notes]
    assert recovered > len(damaged) / 2


def test_foreign_and_absent_files_are_refused(path):
    path.write_text("time,load\n")
    assert "not a spancast model" in refusal(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", '{"format": "another"}')
    assert "not a spancast model" in refusal(path)
    path.unlink()
    assert "no such model" in refusal(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    edit_document(path, "", "", version=3)
    assert "Upgrade spancast" in refusal(path)


def test_an_option_of_a_newer_release_asks_for_an_upgrade(path):
    edit_document(path, '"seed":', '"not_yet":')
    assert '"not_yet"' in refusal(path) and "Upgrade spancast" in refusal(path)


def test_an_option_that_the_file_lacks_takes_its_default(path):
    edit_document(path, '"coverage":0.9,', "")
    assert sc.load(path).options.coverage == 0.9


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"step":3600', '"step":"often"'),
        ('"track"', '"other"'),
        ('"<f8"', '"|O8"'),
        ('["/engine/history/flags"', '["/engine/history/values"'),
    ],
    ids=["type", "field", "objects", "overlap"],
)
def test_edited_contents_are_refused(path, old, new):
    edit_document(path, old, new)
    assert "damaged" in refusal(path)


def test_a_file_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(damage, "MAX_BYTES", 1000)
    assert "past the limit" in refusal(path)


def test_a_model_too_large_to_open_is_not_saved(path, monkeypatch):
    model = sc.load(path).update(news(0))
    monkeypatch.setattr(damage, "MAX_BYTES", 1000)
    with pytest.raises(sc.InputError, match="limit"):
        model.save(path)
    assert path.read_bytes() == model_bytes()


def test_a_save_never_undoes_another_programs_update(path, tmp_path):
    first, second = sc.load(path), sc.load(path)
    first.update(news(0)).save(path).update(news(1)).save(path)
    with pytest.raises(sc.InputError, match="Load it again"):
        second.update(news(2)).save(path)
    assert holds(path, news(0, 2))
    second.save(tmp_path / "elsewhere")


def test_a_save_waits_for_the_lock_and_clears_what_a_kill_left(path):
    left = path.with_name(f".{path.name}.0123abcd.partial")
    left.write_text("half")
    saving = threading.Thread(target=sc.load(path).update(news(0)).save, args=[path])
    with locked(path):
        saving.start()
        saving.join(0.3)
        assert saving.is_alive() and path.read_bytes() == model_bytes()
    saving.join()
    assert holds(path, news(0)) and not left.exists()


def test_a_link_shares_its_targets_lock(path, tmp_path):
    (link := tmp_path / "link").symlink_to(path)
    faults = []

    def try_lock():
        with pytest.raises(BusyError) as caught, locked(link, patience=0):
            pass
        faults.append(caught.value)

    with locked(path):
        (trying := threading.Thread(target=try_lock)).start()
        trying.join()
    assert faults


def test_a_part_that_grows_by_little_keeps_few_pieces(tmp_path):
    path, content = tmp_path / "parts", b""
    write_model(path, {}, {"part": content})
    for hour in range(60):
        file = read_model(path, lazily=True)
        assert file.parts["part"] == content
        content += bytes([hour]) * 48
        write_model(path, {}, {"part": content}, file)
    parts = read_model(path).parts
    assert parts["part"] == content
    assert 1 < len(parts._parts["part"][2]) <= 3
