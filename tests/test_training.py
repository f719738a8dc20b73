"""The command that trains the pretrained network, on a small pool of generated series."""

import numpy as np
import pandas as pd
import pytest
from generated import town_load

from spancast.models.loadnet.layers import shipped
from training.pool import read_pool, split_of
from training.sites import draw_batch
from training.solar_plants import draw_plants


@pytest.fixture(scope="module")
def pool_folder(tmp_path_factory):
    folder, town = tmp_path_factory.mktemp("pool"), town_load(410).rename_axis("time")
    sun = 500 * np.maximum(np.sin((town.index.hour - 6) * np.pi / 12), 0)
    wind = np.random.default_rng(0).uniform(1, 9, len(town))
    kelvin = town.temperature + 273

    def save(name, columns):
        (folder / name).parent.mkdir(exist_ok=True)
        table = pd.DataFrame(columns, town.index).round(1)
        table.to_csv(folder / f"{name}.csv.gz", compression={"method": "gzip", "compresslevel": 1})

    def one_of_each_split(prefix):
        names = {split_of(f"{prefix}{at}"): f"{prefix}{at}" for at in range(60)}
        return {name: town.load + at for at, name in enumerate(names.values())}

    save("cambridge/load", one_of_each_split("b"))
    save(
        "cambridge/weather", {"temperature": town.temperature, "humidity": wind, "irradiance": sun}
    )
    save("eia930/load_2020_2024", one_of_each_split("PJM-"))
    for region in ("ciso", "erco", "isne", "pjm"):
        weather = {"temperature_k": kelvin, "dewpoint_k": kelvin - wind, "irradiance": sun}
        save(f"gfs_regions/{region}", weather | {"wind_speed": wind, "wind": wind, "solar": sun})
    return folder


def test_no_series_is_in_two_splits(pool_folder):
    names = [
        {
            name
            for kind in read_pool(pool_folder, split).values()
            for one in kind
            for name in one.loads
        }
        for split in ("training", "validation", "test")
    ]
    assert all(names) and len(set.union(*names)) == sum(map(len, names))


def test_drawn_sites_are_finite_and_follow_the_seed(pool_folder):
    pool = read_pool(pool_folder, "training")
    first, again = (draw_batch(np.random.default_rng(1), pool, 60, 20, 2) for _ in range(2))
    assert all(np.isfinite(x).all() and (x == y).all() for x, y in zip(first, again, strict=True))
    assert (first.load < 0).any() and first.missing.any()


def test_drawn_plants_are_finite_and_dark_at_night(pool_folder):
    plants = draw_plants(np.random.default_rng(1), read_pool(pool_folder, "training"), 60, 20, 2)
    assert all(np.isfinite(x).all() for x in plants)
    assert (plants.load[..., 0] <= 0).all() and plants.load[:, -20:, 12].mean() > 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["load", "solar"])
def test_training_that_is_stopped_goes_on_to_the_same_weights(
    kind, pool_folder, tmp_path, monkeypatch
):
    pytest.importorskip("torch")
    from training import __main__ as command

    monkeypatch.setattr(command, "_BATCHES", [(2, 12)])
    monkeypatch.setattr(command, "_SAVE_EVERY", 2)

    def trained(name, validate):
        monkeypatch.setattr(command, "validation_losses", validate)
        command.train(
            kind, pool_folder, tmp_path / f"{name}.npz", tmp_path / name, 0, 4, fast=False
        )
        return dict(np.load(tmp_path / f"{name}.npz"))

    def stop(*_):
        raise KeyboardInterrupt

    validate = command.validation_losses
    whole = trained("whole", validate)
    with pytest.raises(KeyboardInterrupt):
        trained("stopped", stop)
    halfway, resumed = dict(np.load(tmp_path / "stopped.npz")), trained("stopped", validate)
    assert {name: x.shape for name, x in shipped(kind).weights.items()} == {
        name: x.shape for name, x in whole.items()
    }
    assert all((whole[name] == resumed[name]).all() for name in whole)
    assert not (whole["draft.out"] == halfway["draft.out"]).all()
