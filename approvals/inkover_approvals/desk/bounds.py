"""How many of a population may be wrong, given a sample drawn from it without replacement. Pure."""

from bisect import bisect_left
from functools import lru_cache
from math import comb

# One in this many samples may mislead: the bound holds with 95% confidence.
ODDS = 20


@lru_cache(maxsize=1000)
def most_wrong(population: int, sample: int, wrong: int) -> int:
    """The exact one-sided bound: the largest count at which so few wrong values in the sample are still plausible.

    It inverts the hypergeometric distribution, in whole numbers.
    """
    samples = comb(population, sample)

    def implausible(count: int) -> bool:
        return ODDS * sum(comb(count, k) * comb(population - count, sample - k) for k in range(wrong + 1)) <= samples

    return bisect_left(range(population + 1), True, lo=wrong, key=implausible) - 1
