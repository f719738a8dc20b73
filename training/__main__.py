"""Train the load network on one core. Run again with the same arguments to go on after a stop."""

import argparse
from pathlib import Path

import numpy as np
import torch

from training.objective import site_losses, training_loss
from training.pool import read_pool
from training.sites import Pool, draw_batch, plain_inputs
from training.torch_layers import TorchLayers

_SHIPPED = Path(__file__).parents[1] / "src/spancast/models/loadnet/weights.npz"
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


def validation_losses(net: TorchLayers, pool: Pool) -> dict[str, float]:
    """The loss at 10:00 for the next day, in percent of mean load, on series that were set aside.

    Each figure is a geometric mean over the first 150 days of a span of each series.
    """
    figures = {}
    for kind, collections in pool.items():
        losses = []
        for collection in collections:
            batch = plain_inputs(collection, slice(-400, -225))
            rows = len(batch.load) * 150
            with torch.no_grad():
                each = site_losses(net, batch, np.full(rows, 1), np.full(rows, 10))[0].numpy()
            losses.extend(each[batch.seen.mean(axis=(1, 2)) > 0.7])
        figures[kind] = round(float(100 * np.exp(np.log(losses).mean())), 3)
    return figures


def train(folder: Path, out: Path, checkpoint: Path, seed: int, steps: int, fast: bool) -> None:
    """Train for `steps` in all, from the `checkpoint` if there is one, and write to `out`."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    pool, set_aside = (read_pool(folder, split) for split in ("training", "validation"))
    saved = torch.load(checkpoint) if checkpoint.exists() else None
    net = TorchLayers({name: x.numpy() for name, x in saved["weights"].items()} if saved else None)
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
        upheaval = _UPHEAVAL if step > _CALM_STEPS else 0
        batch = draw_batch(
            rng, pool, *_BATCHES[step % len(_BATCHES)], rng.choice(_COLUMNS), upheaval
        )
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
    parser.add_argument("--out", type=Path, default=_SHIPPED, help="default: the shipped weights")
    parser.add_argument("--checkpoint", type=Path, default=Path("training.checkpoint"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument(
        "--plain", action="store_true", help="for a machine with no C++ compiler or no bfloat16"
    )
    given = parser.parse_args()
    train(given.pool, given.out, given.checkpoint, given.seed, given.steps, not given.plain)


if __name__ == "__main__":
    main()
