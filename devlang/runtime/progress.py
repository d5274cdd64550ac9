"""A run in progress: all that a checkpoint must hold, and who is told of what happens."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from devlang.runtime.arrays import Floats
from devlang.runtime.fields import Fields
from devlang.runtime.numpy_backend import Backend
from devlang.runtime.recording import Recorder
from devlang.runtime.replay import Scene
from devlang.runtime.rounds import Registry
from devlang.runtime.settings import Settings
from devlang.runtime.tissue import Tissue


@dataclass
class Progress:
    """The plain numbers of a run's state."""

    begun: bool = False
    stopped: bool = False  # by `stop when`
    atol: float = 0.0
    last_instant: float = -np.inf
    next_test: float = 100.0  # the step count at which to ask why the steps are short
    test_interval: float = 100.0
    crawling: int = 0  # how many of those tests found that the run could never end
    jumping: int = 0  # how many in a row found a force that jumps
    interrupted: float = 0.0  # the objects that located events have stopped, summed over those events
    # With noise or delays: the instants beyond those that the steps between them outweigh, and the steps by the last.
    # On own clocks, the events since the last review of whether they still pay, and the time of the next.
    backlog: float = 0.0
    counted: float = 0.0
    review: float = 0.0
    stiff: bool = False
    shares_clock: bool = False  # for good, because the objects proved stiff
    reached: float = 0.0  # on their own clocks, the time that all have come to
    window: float = 0.0
    echoes: list[float] = field(default_factory=list)  # when past instants come back through a delay, in order
    spent: float = 0.0  # an estimate of the seconds of work, from counts alone


@dataclass
class Run:
    """Whenever `pause` is called, the run could go on from this state and give the same results."""

    tissue: Tissue
    settings: Settings
    backend: Backend
    recorder: Recorder
    registry: Registry
    clock: Floats
    progress: Progress = field(default_factory=Progress)
    fields: Fields | None = None
    scene: Scene | None = None  # the last instant, where instants can be repeated from run to run
    pause: Callable[[Run], None] | None = None

    def reconsider(self, steps_left: float) -> None:
        self.backend = self.backend.suited(self.tissue, steps_left, self.progress.spent)
        self.tissue.finder, self.tissue.threads = self.backend.finder, self.backend.threads
