"""What one turn cost, from the usage and the running totals that claude reports."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class _UsageKeys(NamedTuple):
    """The names under which claude reports each kind of token."""

    input: str
    cache_write: str
    output: str
    cache_read: str


_MESSAGE_KEYS = _UsageKeys(
    "input_tokens", "cache_creation_input_tokens", "output_tokens", "cache_read_input_tokens"
)
_MODEL_KEYS = _UsageKeys(
    "inputTokens", "cacheCreationInputTokens", "outputTokens", "cacheReadInputTokens"
)


@dataclass
class TokenCounts:
    """These are as in a `SpawnResult`. They are None until claude has reported some usage."""

    tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None

    def add(self, usage: dict[str, Any], keys: _UsageKeys = _MESSAGE_KEYS) -> None:
        input, cache_write, output, cache_read = (int(usage.get(key) or 0) for key in keys)
        self.tokens = (self.tokens or 0) + input + cache_write + output
        self.output_tokens = (self.output_tokens or 0) + output
        if cache_read:
            self.cached_tokens = (self.cached_tokens or 0) + cache_read


@dataclass
class Totals:
    """The conversation's cost so far. claude reports running totals, so a turn subtracts this."""

    cost_usd: float = 0.0
    is_inherited: bool = True
    """True until this process has reported a total of its own."""


@dataclass
class Charge:
    """What the `result` events of a headless turn add up to."""

    totals: Totals
    cost_usd: float | None = None
    """This is None until claude has reported a cost."""
    counts: TokenCounts = field(default_factory=TokenCounts)

    def add(self, result: dict[str, Any]) -> None:
        total = result.get("total_cost_usd")
        models = result.get("model_usage_since_last_result")
        if models:
            self._add_cost(sum(float(usage["costUSD"]) for usage in models.values()))
        elif total is not None:
            was_reset = total < self.totals.cost_usd
            self._add_cost(total if was_reset else total - self.totals.cost_usd)
        self.totals.cost_usd = float(total or 0)
        self.totals.is_inherited = False
        if models and all(_MODEL_KEYS.input in usage for usage in models.values()):
            for usage in models.values():
                self.counts.add(usage, _MODEL_KEYS)
        elif usage := result.get("usage"):
            self.counts.add(usage)

    def _add_cost(self, cost_usd: float) -> None:
        self.cost_usd = round((self.cost_usd or 0.0) + cost_usd, 9)
