"""How many cells could be false, given a sample drawn without replacement.

If D of N cells are false, the number in a sample of n is hypergeometric. The bound is the largest
D under which so few would be found with a chance above 5%.
"""

from bisect import bisect_left
from math import exp, fsum, lgamma

# The margin keeps rounding from lifting a chance of exactly 5% above it.
_RISK = 0.05 + 1e-8


def most_false(population: int, sampled: int, found: int) -> int:
    """Return the 95% upper limit on the false cells in the population, the found ones included."""
    possible = range(found, population - sampled + found + 1)

    def is_ruled_out(false: int) -> bool:
        return _chance_of_at_most(found, population, false, sampled) <= _RISK

    return found + bisect_left(possible, True, key=is_ruled_out) - 1


def size_to_rule_out(population: int, false: int) -> int:
    """Return the smallest sample that, if it all agrees, shows fewer than ``false`` to be false."""

    def rules_out(sampled: int) -> bool:
        return _chance_of_at_most(0, population, false, sampled) <= _RISK

    return bisect_left(range(population + 1), True, key=rules_out)


def _chance_of_at_most(found: int, population: int, false: int, sampled: int) -> float:
    honest, samples = population - false, _log_ways(population, sampled)
    return fsum(
        exp(_log_ways(false, count) + _log_ways(honest, sampled - count) - samples)
        for count in range(max(0, sampled - honest), min(found, false) + 1)
    )


def _log_ways(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)
