"""NSGA-II, a genetic search for the Pareto front of any problem with several objectives."""

from spancast.evolution.nsga2 import Population, minimise
from spancast.evolution.sorting import pareto_ranks
from spancast.evolution.variation import tournament_winners

__all__ = ["Population", "minimise", "pareto_ranks", "tournament_winners"]
