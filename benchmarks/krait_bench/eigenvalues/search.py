"""Finds a peer's fastest setting, each at the loosest tolerance that gives a right answer."""

import dataclasses
import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

from krait_bench.eigenvalues.problem import TOLERANCE
from krait_bench.eigenvalues.worker import Trial, Worker
from krait_bench.runner import RunError
from krait_bench.steps.arrays import HAS_GPU
from krait_bench.steps.search import LONG_REPLAY

AGREEMENT = 1e-6
MOST_SECONDS = 15 if HAS_GPU else 60  # for one trial
SEARCH_SECONDS = 8 if HAS_GPU else 60  # after which a peer starts no other setting
MOST_TIGHTENING = 1e5
LEAST_STEP, LARGEST_STEP = 1.5, 10  # from one tolerance to the next


def fastest(trials: Iterable[Trial | None]) -> Trial | None:
    """A trial that was cut short at another's time is the slower one."""
    return min(filter(None, trials), key=lambda t: (t.seconds, t.is_cut_short), default=None)


def shortfall(trial: Trial, reference: list[float]) -> float:
    """The factor by which the residuals must still fall, or at most 1 for a right answer.

    An eigenvalue's error goes as the residual's square. A Ritz value is an upper bound, so one
    below the reference is the better of the two.
    """
    excesses = [ours / theirs - 1 for ours, theirs in zip(trial.values, reference, strict=False)]
    return max(trial.error / TOLERANCE, math.sqrt(max([0, *excesses]) / AGREEMENT))


@dataclass
class Contestant:
    """A library that has loaded a problem."""

    worker: Worker
    name: str
    settings: list[str]
    trials: list[Trial] = field(default_factory=list)

    def trial(self, setting: str, tightening: float, limit: float) -> Trial | None:
        """Nothing after a crash or an error."""
        try:
            trial = self.worker.trial(self.name, setting, tightening, limit)
        except RunError as error:
            print(f"  {setting}: {error}", file=sys.stderr)
            return None
        outcome = f"{trial.iterations} iterations to {trial.tolerance:.1e}, error {trial.error:.1e}"
        ends = " to ".join(f"{value:.9e}" for value in trial.values[:1] + trial.values[1:][-1:])
        remark = "cut short" if trial.is_cut_short else f"{outcome}, {ends}"
        print(f"  {setting}: {trial.seconds:.4f} s, {remark}", file=sys.stderr)
        self.trials.append(trial)
        return trial

    def right_trial(
        self, setting: str, reference: list[float], limit: float, most_tightening: float
    ) -> Trial | None:
        """Tightens the tolerance until the answer is right. A short solve is the better of two."""
        tightening, spent = 1.0, 0.0
        while tightening <= most_tightening:
            trial = self.trial(setting, tightening, limit)
            if not trial or trial.is_cut_short:
                return trial
            if (factor := shortfall(trial, reference)) <= 1:
                again = trial.seconds < LONG_REPLAY and self.trial(
                    setting, tightening, MOST_SECONDS
                )
                is_right = again and shortfall(again, reference) <= 1
                return fastest([trial, again]) if again and is_right else trial
            if (spent := spent + trial.seconds) > MOST_SECONDS:
                return dataclasses.replace(trial, is_cut_short=True)
            tightening *= min(LEAST_STEP * factor, LARGEST_STEP)
        return None

    def by_default(self) -> Trial | None:
        """For Krait, which keeps its own tolerance."""
        return self.right_trial(self.settings[0], [], MOST_SECONDS, 1)

    def by_best_setting(self, reference: list[float], limit: float) -> Trial | None:
        """The leader's time is the limit of the settings that follow."""
        outcomes: list[Trial | None] = []
        for setting in self.settings:
            if sum(trial.seconds for trial in self.trials) > SEARCH_SECONDS:
                break
            outcomes.append(self.right_trial(setting, reference, limit, MOST_TIGHTENING))
            limit = limit_after(outcomes, limit)
        return fastest(outcomes)


def limit_after(outcomes: Iterable[Trial | None], limit: float = MOST_SECONDS) -> float:
    return min([limit, *(trial.seconds for trial in outcomes if trial and not trial.is_cut_short)])
