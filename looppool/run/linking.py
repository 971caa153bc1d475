"""The control of a play whose run has others elsewhere, which spend from the same ceiling."""

import threading

from looppool.run.control import Control
from looppool.types.executors import Uplink
from looppool.types.outcomes import Ending
from looppool.types.runs import Options


class LinkedControl(Control):
    def __init__(
        self, options: Options, earlier_cost_usd: float, earlier_seconds: float, uplink: Uplink
    ) -> None:
        super().__init__(options, earlier_cost_usd, earlier_seconds)
        self._uplink = uplink
        self._elsewhere_usd = 0.0
        self._asking = threading.Lock()

    def refusal(self, *, for_agent: bool) -> Ending | None:
        if for_agent and self.cost_left_usd is not None and not self.halt_ending:
            with self._asking:
                cost_usd = self._uplink.elsewhere().cost_usd
                self.charge(cost_usd - self._elsewhere_usd)
                self._elsewhere_usd = cost_usd
        return super().refusal(for_agent=for_agent)
