"""Tests and intervals that stay valid however often they are looked at.

Take responding users in the order in which they first respond. If two arms draw responses in the
ratio r, and users were split between them at odds o, each next one is from the first arm with
chance r*o / (1 + r*o), whatever the base rate and however it drifts. The likelihood of that
sequence, averaged over a fixed prior for r and divided by its likelihood at the true r, is a
martingale of mean 1. By Ville's inequality it ever reaches 1/alpha with chance at most alpha.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy  # its modules load at first use, which a server's start is spared
from numpy.typing import NDArray

ALPHA = 0.05
SAMPLE_RATIO_ALPHA = 0.001

Numbers = NDArray[np.float64]

# Equal masses at the quantiles of a Cauchy law for log r. Any prior is valid; this one has most
# power for lifts of tens of percent, and keeps some for tiny and huge ones.
_PRIOR = 0.25 * np.tan(np.pi * ((np.arange(501) + 0.5) / 501 - 0.5))
_FARTHEST = 200.0  # past the prior's ends
_SPLIT_PRIOR_USERS = 100
LEAST_LIFT = 0.05


@dataclass(frozen=True)
class Responders:
    """Responding users of two arms. The last axis runs over strata, each with its own odds."""

    treated: Numbers
    control: Numbers
    odds: Numbers

    def __getitem__(self, looks: int | np.ndarray) -> "Responders":
        return Responders(self.treated[looks], self.control[looks], self.odds)

    def differs(self, alpha: float) -> NDArray[np.bool_]:
        """Whether `ratio_interval` leaves out 1. Leading axes, such as successive looks, stay."""
        return self._log_mixture() - self._log_likelihood(np.zeros(1))[..., 0] > -math.log(alpha)

    def ratio_interval(self, alpha: float) -> tuple[float, float]:
        """The ratios of treated to control that the evidence allows, from 0 to infinity."""
        likelihoods = self._log_likelihood(_PRIOR)
        floor = float(self._log_mixture()) + math.log(alpha)
        inside = float(_PRIOR[np.argmax(likelihoods)])

        def height(log_ratio: float) -> float:
            return float(self._log_likelihood(np.array([log_ratio]))[0]) - floor

        # The log likelihood is concave, so there is at most one crossing on each side.
        brentq = scipy.optimize.brentq
        low = 0.0 if height(-_FARTHEST) >= 0 else math.exp(brentq(height, -_FARTHEST, inside))
        high = math.inf if height(_FARTHEST) >= 0 else math.exp(brentq(height, inside, _FARTHEST))
        return low, high

    def growth_to_decide(self, ratio: float, alpha: float) -> float | None:
        """How many times as many responders would tell the arms apart, if `ratio` is the true one.

        One that is closer to 1 than LEAST_LIFT is taken as that far, or there would be no end.
        """
        if abs(ratio - 1) < LEAST_LIFT:
            ratio = 1 + math.copysign(LEAST_LIFT, ratio - 1)
        growths = np.geomspace(1.05, 1e6, 500)
        counts = growths[:, None] * (self.treated + self.control) / (1 + ratio * self.odds)
        decided = Responders(counts * ratio * self.odds, counts, self.odds).differs(alpha)
        return float(growths[decided.argmax()]) if decided.any() else None

    def _log_mixture(self) -> Numbers:
        total = scipy.special.logsumexp(self._log_likelihood(_PRIOR), axis=-1)
        return total - math.log(len(_PRIOR))

    def _log_likelihood(self, log_ratios: Numbers) -> Numbers:
        logits = np.log(self.odds)[:, None] + log_ratios
        return -(self.treated @ np.logaddexp(0, -logits) + self.control @ np.logaddexp(0, logits))


def log_split_evidence(users: Numbers, shares: Numbers) -> Numbers:
    """Against users having been drawn with these shares, by a Dirichlet mixture.

    The last axis runs over arms. Evidence from periods with different shares adds up.
    """
    prior, gammaln = _SPLIT_PRIOR_USERS * shares, scipy.special.gammaln
    mixture = (gammaln(users + prior) - gammaln(prior)).sum(axis=-1)
    mixture += gammaln(prior.sum()) - gammaln(users.sum(axis=-1) + prior.sum())
    return mixture - users @ np.log(shares)
