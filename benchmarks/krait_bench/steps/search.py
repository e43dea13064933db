"""Finds a library's fastest setting for a sequence, and spends little time on the slow ones."""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

from krait_bench.steps.libraries.library import NEVER, Setting
from krait_bench.steps.replay import Replay
from krait_bench.steps.worker import Worker

FAR_BEHIND = 1.5  # times the leader's time over the same steps
FIRST_USE = 0.05  # seconds that any replay may lose without being dropped
TRIAL_STEPS = 20
TRIAL_SECONDS = 0.5
LONG_REPLAY = 1.0  # seconds, beside which noise and first use are too small to call for a repeat


@dataclass
class Search:
    worker: Worker
    name: str
    steps: int
    most_seconds: float = math.inf  # for a replay of all the steps
    failures: list[str] = field(default_factory=list)

    def replay(self, setting: Setting, steps: int, leader: Replay | None = None) -> Replay:
        """A replay may lag behind the leader by one set-up, which may pay off in later steps."""
        limits = [self.most_seconds * (number + 1) / self.steps for number in range(steps + 1)]
        if leader:
            set_up = leader.records[0].seconds
            limits = [
                min(FAR_BEHIND * s + set_up, leader.seconds) + FIRST_USE for s in leader.elapsed
            ]
        replay = self.worker.replay(self.name, setting, limits)
        outcome = replay.failure or f"{replay.milliseconds_a_step:.3f} ms"
        print(f"{self.name}, {len(replay.records)} solves: {setting}: {outcome}", file=sys.stderr)
        if replay.failure:
            self.failures.append(replay.failure)
        return replay

    def race(self, settings: Iterable[Setting], steps: int) -> Replay | None:
        leader = None
        for setting in settings:
            replay = self.replay(setting, steps, leader)
            if not replay.failure and (not leader or replay.seconds < leader.seconds):
                leader = replay
        return leader

    def measured(self, setting: Setting) -> Replay:
        """The median of three replays of all the steps, or one long replay."""
        first = self.replay(setting, self.steps)
        if first.failure or first.seconds > LONG_REPLAY:
            return first
        replays = [first, *(self.replay(setting, self.steps) for _ in range(2))]
        failed = [replay for replay in replays if replay.failure]
        return failed[0] if failed else sorted(replays, key=lambda replay: replay.seconds)[1]

    def after_first_use(self, setting: Setting) -> Replay:
        self.replay(setting, self.steps)
        return self.measured(setting)

    def best_of(self, settings: Iterable[Setting]) -> Replay | None:
        """A short winner is measured anew, since the least of many noisy times is too low."""
        winner = self.race(settings, self.steps)
        return self.measured(winner.setting) if winner and winner.seconds < LONG_REPLAY else winner

    def best_pair(self, solvers: Iterable[str], intervals: Iterable[int]) -> Replay | None:
        """One step of each solver pays for first use, and weeds out the hopeless solvers. The first
        steps then choose a solver for each interval, and all the steps choose among those."""
        probes = [self.replay(Setting(solver, 1), 1) for solver in solvers]
        probes = sorted((p for p in probes if not p.failure), key=lambda probe: probe.seconds)
        if not probes:
            return None
        least = probes[0].seconds

        def is_near(probe: Replay) -> bool:
            return not probe.failure and probe.seconds < FAR_BEHIND * least + FIRST_USE

        hopeful = [
            probe.setting.solver
            for probe in probes
            if is_near(probe) or is_near(self.replay(Setting(probe.setting.solver, NEVER), 1))
        ]
        steps = min(self.steps, TRIAL_STEPS, math.ceil(TRIAL_SECONDS / least))
        winners = [self.race((Setting(s, n) for s in hopeful), steps) for n in intervals]
        return self.best_of(winner.setting for winner in winners if winner)
