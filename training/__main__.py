"""Train the network on one core. Run again with the same arguments to go on after a stop."""

import argparse
from pathlib import Path

import numpy as np
import torch

from spancast.models.loadnet.inputs import Days
from spancast.models.loadnet.layers import shipped
from training.objective import site_losses, training_loss
from training.pool import read_pool
from training.sites import Pool, draw_batch, plain_inputs
from training.solar_plants import draw_plants
from training.torch_layers import TorchLayers

_SHIPPED = Path(__file__).parents[1] / "src/spancast/models/loadnet"
_STEPS = {"load": 16_000, "solar": 4000}
"""Solar's weights start from the shipped ones for load, and so need fewer steps."""
_BATCHES = ((8, 64), (4, 128), (16, 32), (4, 128), (8, 64), (2, 256))
"""Sites and days. All have 512 days in total, so that the compiled steps keep one shape."""
_COLUMNS = (0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 5)
_LEARNING_RATE, _WARM_UP_STEPS, _DECAY_SHARE = 2e-3, 60, 0.85
_CALM_STEPS, _UPHEAVAL = 6000, 0.13
"""Lasting changes are too rare to be learned at their natural rate. So once ordinary load has been
learned, this share of the sites has many."""
_AVERAGE_STEPS = 150
"""The weights that ship are a moving mean over about this many steps."""
_SAVE_EVERY = 1000


def _optimisers(net: TorchLayers) -> list[torch.optim.Optimizer]:
    """Muon (Jordan et al. 2024) for the large matrices, and AdamW for the other weights."""
    large = {name: x for name, x in net.weights.items() if x.ndim == 2 and min(x.shape) >= 32}
    small = [x for name, x in net.weights.items() if name not in large]
    muon = torch.optim.Muon(list(large.values()), weight_decay=0.02, adjust_lr_fn="match_rms_adamw")
    return [muon, torch.optim.AdamW(small, betas=(0.9, 0.98), weight_decay=0)]


def _set_aside(kind: str, folder: Path, pool: Pool) -> dict[str, list[Days]]:
    """150 days of series that training never sees, by group: real loads, or generated plants."""
    if kind == "solar":
        return {"plants": [draw_plants(np.random.default_rng([0, 0]), pool, 32, 150, 0)]}
    return {
        group: [plain_inputs(collection, slice(-400, -225)) for collection in collections]
        for group, collections in read_pool(folder, "validation").items()
    }


def validation_losses(net: TorchLayers, set_aside: dict[str, list[Days]]) -> dict[str, float]:
    """Each group's geometric mean loss at 10:00 for the next day, in percent of the mean power."""
    figures = {}
    for group, batches in set_aside.items():
        losses = []
        for batch in batches:
            rows = len(batch.load) * 150
            with torch.no_grad():
                each = site_losses(net, batch, np.full(rows, 1), np.full(rows, 10))[0].numpy()
            losses.extend(each[batch.seen.mean(axis=(1, 2)) > 0.7])
        figures[group] = round(float(100 * np.exp(np.log(losses).mean())), 3)
    return figures


def train(
    kind: str, folder: Path, out: Path, checkpoint: Path, seed: int, steps: int, fast: bool
) -> None:
    """Train for `steps` in all, from the `checkpoint` if there is one, and write to `out`."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    pool = read_pool(folder, "training")
    set_aside, first = _set_aside(kind, folder, pool), shipped().weights if kind == "solar" else {}
    saved = torch.load(checkpoint) if checkpoint.exists() else None
    net = TorchLayers({name: x.numpy() for name, x in saved["weights"].items()} if saved else first)
    rng = np.random.default_rng(seed)
    training_loss(net, draw_batch(rng, pool, 1, 8, 1), rng)  # The first pass creates the weights.
    net.fast, optimisers = fast, _optimisers(net)
    average = {name: x.detach().clone() for name, x in net.weights.items()}
    if saved:
        average = saved["average"]
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)

    for step in range(saved["step"] + 1 if saved else 1, steps + 1):
        # Each step has its own random stream, so that a stop changes nothing.
        rng = np.random.default_rng([seed, step])
        shape = *_BATCHES[step % len(_BATCHES)], rng.choice(_COLUMNS)
        if kind == "solar":
            batch = draw_plants(rng, pool, *shape)
        else:
            batch = draw_batch(rng, pool, *shape, _UPHEAVAL if step > _CALM_STEPS else 0)
        training_loss(net, batch, rng).backward()
        is_sound = torch.nn.utils.clip_grad_norm_(net.weights.values(), 0.5).isfinite()
        share = min(1, step / _WARM_UP_STEPS, (1.01 - step / steps) / _DECAY_SHARE)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * share
            if is_sound:
                optimiser.step()
            optimiser.zero_grad()
        weights = {name: x.detach() for name, x in net.weights.items()}
        for name, x in weights.items():
            average[name].lerp_(x, 1 / min(step, _AVERAGE_STEPS))
        if step % _SAVE_EVERY == 0 or step == steps:
            states = [optimiser.state_dict() for optimiser in optimisers]
            state = {"step": step, "weights": weights, "average": average, "optimisers": states}
            torch.save(state, partial := checkpoint.with_suffix(".partial"))
            partial.replace(checkpoint)
            averaged = TorchLayers({name: x.numpy() for name, x in average.items()})
            np.savez(out, **averaged.arrays())
            print(f"step {step}: {validation_losses(averaged, set_aside)}", flush=True)


def main() -> None:
    """Read the command line, and train."""
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("pool", type=Path, help="the folder of real series")
    parser.add_argument("--kind", choices=list(_STEPS), default="load")
    parser.add_argument("--out", type=Path, help="default: the shipped weights")
    parser.add_argument("--checkpoint", type=Path, help="default: KIND.checkpoint")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, help=f"default: {_STEPS}")
    parser.add_argument(
        "--plain", action="store_true", help="for a machine with no C++ compiler or no bfloat16"
    )
    given = parser.parse_args()
    kind, steps = given.kind, given.steps or _STEPS[given.kind]
    out = given.out or _SHIPPED / f"{kind}.npz"
    checkpoint = given.checkpoint or Path(f"{kind}.checkpoint")
    train(kind, given.pool, out, checkpoint, given.seed, steps, not given.plain)


if __name__ == "__main__":
    main()
