"""What sending learns about a model's server, which lasts from round to round."""

from dataclasses import dataclass, field

from promptbench_sg.execution.outage import Availability
from promptbench_sg.execution.throttle import Throttle


@dataclass(frozen=True)
class Link:
    throttle: Throttle = field(default_factory=Throttle)
    availability: Availability = field(default_factory=Availability)

    def begin_round(self) -> None:
        self.throttle.begin_round()
        self.availability.begin_round()
