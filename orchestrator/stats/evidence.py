"""What two workflows' scores show: a difference that is found, and those that are ruled out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from orchestrator.stats.bounds import lowest_difference, runs_to_rule_out
from orchestrator.stats.differences import Difference, Verdict, difference, runs_needed
from orchestrator.stats.estimates import ALPHA, NO_SPREAD, Groups, mean_difference, variance

__all__ = ["Evidence", "Side"]

_SHARE_FOR_THE_SOUGHT_VERDICT = 0.9
_ALPHA_TO_GIVE_UP = 0.07
"""At this level a look, a search for a gain gives up on one that just matters about 1 time in 5."""


class Side(NamedTuple):
    """One workflow's results on each task."""

    scores: Groups
    missing: Sequence[int] = ()
    """The number of runs without a score, for each task. Empty if there are none."""

    def filled(self, score: float) -> Groups:
        """Return the scores, with this one in the place of each missing run."""
        if not any(self.missing):
            return self.scores
        groups = zip(self.scores, self.missing, strict=True)
        return [[*group, *[score] * count] for group, count in groups]


@dataclass(frozen=True)
class Evidence:
    """The results of a candidate and its reference on the same tasks, in the same order.

    Runs may be missing because of what they would have scored. So a claim is made only if it holds
    when each missing run gets the score that is worst for the claim.
    """

    candidate: Side
    reference: Side
    correction: float = 1
    """The factor on the p-value, for the number of comparisons and of looks."""
    seeks: Verdict | None = None
    """The verdict that the runs were planned to find. It gets most of the 5% of false verdicts."""

    @cached_property
    def found(self) -> Difference:
        """The tested difference between the runs that have a score."""
        return difference(*self._scored, self.test_correction)

    @property
    def test_correction(self) -> float:
        """The correction of `found`, which is smaller in the direction that is sought."""
        if not self.seeks:
            return self.correction
        points = mean_difference(*self._scored)
        as_sought = points >= 0 if self.seeks == "better" else points <= 0
        share = _SHARE_FOR_THE_SOUGHT_VERDICT if as_sought else 1 - _SHARE_FOR_THE_SOUGHT_VERDICT
        return self.correction * 0.5 / share

    @property
    def verdict(self) -> Verdict:
        """The verdict of `found`, unless the missing runs could turn the difference round."""
        if self.found.verdict == "inconclusive":
            return "inconclusive"
        winner_first = self if self.found.verdict == "better" else self.swapped
        stands = mean_difference(*winner_first._worst_case) > 0
        return self.found.verdict if stands else "inconclusive"

    @cached_property
    def lowest(self) -> float:
        """The lowest difference that is not ruled out, whatever the shape of the scores."""
        return lowest_difference(*self._worst_case, ALPHA / self.correction)

    @property
    def highest(self) -> float:
        """The highest difference that `rules_out_gain` does not rule out."""
        return -self._reversed_uncorrected.lowest

    @cached_property
    def swapped(self) -> Evidence:
        seeks: Verdict = "worse" if self.seeks == "better" else "better"
        return Evidence(self.reference, self.candidate, self.correction, self.seeks and seeks)

    def rules_out_loss(self, size: float) -> bool:
        """Return whether the candidate is shown to be less than `size` points behind."""
        return mean_difference(*self._worst_case) > -size and self.lowest > -size

    def rules_out_gain(self, size: float) -> bool:
        """Return whether the candidate is shown to be less than `size` points ahead.

        This is not corrected for comparisons or looks. A mistake here only keeps what is in use,
        and the correction would nearly double the runs that equal workflows take.
        """
        return self._reversed_uncorrected.rules_out_loss(size)

    @cached_property
    def on_similar_tasks(self) -> Difference | None:
        """The difference with the tasks as the sample. None on a single task.

        It never claims more than is known about these tasks themselves.
        """
        ours, theirs = ([[fmean(group)] for group in side] for side in self._scored)
        if len(ours) < 2:
            return None
        here, similar = self.found, difference(ours, theirs, self.correction)
        if not (here.interval and similar.interval):
            return Difference(here.points)
        ends = [*here.interval, *similar.interval]
        p_value = max(here.p_value or 0, similar.p_value or 0)
        if self.verdict == "inconclusive":
            ends, p_value = [*ends, 0.0], 1.0
        return Difference(here.points, (min(ends), max(ends)), p_value)

    @property
    def tasks_disagree(self) -> bool:
        """Whether the difference varies more from task to task than the runs' noise explains.

        Then most of the doubt about similar tasks would remain after any number of runs.
        """
        pairs = list(zip(*self._scored, strict=True))
        if len(pairs) < 2 or any(len(group) < 2 for pair in pairs for group in pair):
            return False
        noise = fmean(sum(variance(group) / len(group) for group in pair) for pair in pairs)
        return variance([fmean(a) - fmean(b) for a, b in pairs]) > 2 * noise + NO_SPREAD

    def is_within(self, size: float) -> bool:
        """Return whether a difference of this size is ruled out both ways."""
        return (
            self.found.lies_within(size)
            and self.rules_out_loss(size)
            and self.swapped.rules_out_loss(size)
        )

    def runs_to_rule_out_loss(self, size: float) -> int | None:
        """Estimate the runs of each task that rule out a loss, if the scores go on as they have."""
        missing = sum(self.candidate.missing) + sum(self.reference.missing)
        margin = size + mean_difference(*self._scored)
        return runs_to_rule_out(*self._scored, margin, ALPHA / self.correction, missing)

    def runs_to_settle(self, size: float) -> int:
        """Estimate the runs of each task that find a difference of this size, or rule it out."""
        to_find = runs_needed(*self._scored, size, self.correction)
        never_varies = all(len(set(group)) == 1 for side in self._scored for group in side)
        looks_equal = never_varies and self.found.interval and abs(self.found.points) < size
        if not (looks_equal or self.found.lies_within(size)):
            return to_find
        # There is no such difference to find, so all that is left is to rule out unseen crashes.
        return max(side.runs_to_rule_out_loss(size) or to_find for side in (self, self.swapped))

    @cached_property
    def _reversed_uncorrected(self) -> Evidence:
        alpha = _ALPHA_TO_GIVE_UP if self.seeks == "better" else ALPHA
        return Evidence(self.reference, self.candidate, ALPHA / alpha)

    @cached_property
    def _scored(self) -> tuple[Groups, Groups]:
        """Both sides' scores, on the tasks where both have some."""
        pairs = zip(self.candidate.scores, self.reference.scores, strict=True)
        ours, theirs = zip(*(pair for pair in pairs if all(pair)), strict=True)
        return ours, theirs

    @cached_property
    def _worst_case(self) -> tuple[Groups, Groups]:
        return self.candidate.filled(0), self.reference.filled(100)
