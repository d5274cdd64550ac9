"""One network's figures, as a row in a table of many."""

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from devlang.networks.network import Network

MOST_EXACT = 2**26


def statistics(network: Network, sample: int, seed: int) -> dict[str, float]:
    """`largest_basin` and `garden_of_eden` are shares of all states. What a sample cannot tell is NaN."""
    size, exact = network.space.size, network.space.size <= MOST_EXACT
    leaves = depth = math.nan
    if exact:
        field = network.basins()
        periods, shares = field.periods, field.sizes / size
        leaves, depth = field.gardens_of_eden.sum() / size, field.depths.max()
    else:
        found = network.attractors(sample=sample, seed=seed)
        periods, shares = np.array([a.period for a in found]), np.array([a.share for a in found])
    figures = {
        "attractors": len(periods),
        "fixed_points": (periods == 1).sum(),
        "mean_period": periods.mean() if len(periods) else math.nan,
        "longest_period": periods.max() if len(periods) else math.nan,
        "largest_basin": shares.max() if len(periods) else math.nan,
        "garden_of_eden": leaves,
        "depth": depth,
        "sensitivity": network.derrida(seed=seed).sensitivity,
        "exact": exact,
    }
    return {name: float(value) for name, value in figures.items()}
