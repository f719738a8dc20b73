"""What training minimises: the pinball loss of forecasts made at random hours and leads."""

import numpy as np
import torch

from spancast.models.loadnet.day_ahead import draft_day
from spancast.models.loadnet.inputs import LAGS, Days
from spancast.models.loadnet.intraday import NORMAL_SCORES, QUANTILE_LEVELS, Today, quantiles
from spancast.models.loadnet.layers import Array
from spancast.models.loadnet.memory import as_rows, merged, pick, remember
from training.randomness import Random
from training.torch_layers import TorchLayers

_LEVELS = torch.tensor(QUANTILE_LEVELS)
_LEVEL_WEIGHTS = torch.tensor([8, 7, 8, 12, 14, 14, 14, 12, 8, 7, 8]) / 112
"""Near each level's share of the distribution, and more for the tails, which learn slowly."""
_FIRST_SCORED_DAY = 2
_DRAFT_WEIGHT = 0.25
"""The drafts have a loss of their own, since a site's own errors are measured against them."""


def random_issues(rng: Random, rows: int) -> tuple[Array, Array]:
    """For each row, a lead in days and the number of today's hours that have been read.

    Most leads are today or tomorrow, and the hours lean to midnight and to the markets' morning.
    """
    far = np.exp(rng.uniform(np.log(2), np.log(22), rows)).astype(np.int64)
    lead = np.choose(rng.choice(3, rows, p=[0.3, 0.58, 0.12]), [0, 1, far])
    hours = [0, rng.integers(7, 13, rows), rng.integers(0, 24, rows)]
    return lead, np.choose(rng.choice(3, rows, p=[0.13, 0.3, 0.57]), hours)


def pinball(load: Array, forecast: Array) -> Array:
    """(rows, 24) The weighted mean pinball loss of quantiles (rows, 24, levels)."""
    miss = load[..., None] - forecast
    return (torch.maximum(_LEVELS * miss, (_LEVELS - 1) * miss) * _LEVEL_WEIGHTS).sum(-1)


def site_losses(
    net: TorchLayers, batch: Days, lead: Array, hours_read: Array
) -> tuple[Array, Array]:
    """Each site's mean loss: of the forecasts, and of the drafts at midnight.

    One forecast is issued on each day of each site, with that row's `lead` and `hours_read`.
    """
    days = Days(*map(torch.from_numpy, batch))
    remembered = remember(net, {}, days)
    new = merged(pick(days, np.s_[:, LAGS:]))
    sites, count = len(days.load), days.load.shape[1] - LAGS
    day = np.tile(np.arange(count), sites)
    lead = np.minimum(lead, count - 1 - day)
    later = torch.from_numpy(np.arange(len(day)) + lead)
    past, own = (merged(pick(x, np.s_[:, :-1])) for x in (remembered.past, remembered.own_errors))
    target, lead = pick(new, later), torch.tensor(lead, dtype=torch.float32)
    terms = as_rows(remembered.terms[:, LAGS:]).index_select(0, later)
    draft = draft_day(net, past, target, terms, lead)
    is_read = torch.from_numpy(np.arange(24) < hours_read[:, None])
    today = Today(new.load * is_read, new.seen * is_read, remembered.drafts)
    forecast = net.compiled(quantiles)(net, past, own, today, draft, lead)

    first = remembered.drafts
    spread = first.middle[..., None] + first.size[..., None] * torch.from_numpy(NORMAL_SCORES)
    drafted = first.base[..., None] + past.scale[..., None] * spread
    has_begun = torch.from_numpy(day >= _FIRST_SCORED_DAY)[:, None] * (past.summary[:, 1:2] > 0.03)
    # An error weeks ahead is larger, and must not outweigh those of today and tomorrow.
    unread = ~(is_read & (lead == 0)[:, None]) / lead.clip(min=1)[:, None] ** 0.5

    def by_site(losses: Array, weights: Array) -> Array:
        total, weight = (x.reshape(sites, -1).sum(1) for x in (losses * weights, weights))
        return total / (weight + 1e-3)

    return (
        by_site(pinball(target.load, forecast), target.seen * unread * has_begun),
        by_site(pinball(new.load, drafted), new.seen * has_begun),
    )


def training_loss(net: TorchLayers, batch: Days, rng: Random) -> Array:
    """The mean logarithm of the sites' losses, so that each counts as in a geometric mean."""
    rows = batch.load.shape[0] * (batch.load.shape[1] - LAGS)
    final, draft = site_losses(net, batch, *random_issues(rng, rows))
    return ((final + 1e-3).log() + _DRAFT_WEIGHT * (draft + 1e-3).log()).mean()
