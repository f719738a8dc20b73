"""What a forecast owes to each expert, in words."""

import numpy as np

from spancast.forecasting.issuing import Issued
from spancast.notes import Note

_LEAST_MISSED = 0.05
"""An absent expert is worth a warning if it would have had this much weight."""


def expert_weights(made: Issued) -> dict[str, float]:
    """Each expert's mean weight in the first issue, the heaviest first."""
    weights = {name: round(float(one[0].mean()), 3) for name, one in made.blended.shares.items()}
    return dict(sorted(weights.items(), key=lambda pair: -pair[1]))


def weights_sentence(weights: dict[str, float]) -> str:
    listed = "; ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
    return f"The experts' weights in this forecast, by their recent loss at its leads: {listed}."


def blend_notes(made: Issued) -> list[Note]:
    """Notes on the outside experts that the first issue could not use."""
    blended = made.blended
    notes = [
        Note(
            "expert-untried",
            f'--blend: "{name}" has no weight yet, since none of its forecasts has met an outcome.',
            "Give its past forecasts too, or let it earn weight over the next days.",
        )
        for name in blended.untried
    ]
    for name, forgone in blended.forgone.items():
        if count := np.count_nonzero(forgone[0] > _LEAST_MISSED):
            sentence = (
                f'"{name}" has no usable forecast for {count} of the {forgone.shape[1]} periods: '
                "it is missing, far from every other, or blind to an outage. The other experts "
                "took its weight."
            )
            notes.append(Note("expert-missing", sentence))
    return notes
