"""What one headless turn cost, from the running totals that claude's `result` events report."""

from dataclasses import dataclass
from typing import Any

TOKEN_KEYS = ("input_tokens", "cache_creation_input_tokens", "output_tokens")
CACHED_KEY = "cache_read_input_tokens"
_MODEL_TOKEN_KEYS = ("inputTokens", "cacheCreationInputTokens", "outputTokens")
_MODEL_CACHED_KEY = "cacheReadInputTokens"


@dataclass
class Totals:
    """The conversation's cost so far. claude reports running totals, so a turn subtracts this."""

    cost_usd: float = 0.0
    is_inherited: bool = True
    """True until this process has reported a total of its own."""


@dataclass
class Charge:
    """None stands for what claude has not reported."""

    totals: Totals
    cost_usd: float | None = None
    tokens: int | None = None
    output_tokens: int = 0
    cached_tokens: int = 0

    def add(self, result: dict[str, Any]) -> None:
        total, models = result.get("total_cost_usd"), result.get("model_usage_since_last_result")
        if models:
            cost = sum(float(usage["costUSD"]) for usage in models.values())
            self.cost_usd = round((self.cost_usd or 0) + cost, 9)
        elif total is not None:  # if the total has fallen, claude has reset it
            cost = float(total) - (self.totals.cost_usd if total >= self.totals.cost_usd else 0)
            self.cost_usd = round((self.cost_usd or 0) + cost, 9)
        self.totals.cost_usd, self.totals.is_inherited = float(total or 0), False
        if models and all("inputTokens" in usage for usage in models.values()):
            keys, cached_key, usages = _MODEL_TOKEN_KEYS, _MODEL_CACHED_KEY, models.values()
        else:
            keys, cached_key = TOKEN_KEYS, CACHED_KEY
            usages = [result["usage"]] if result.get("usage") else []
        for usage in usages:
            self.tokens = (self.tokens or 0) + sum(int(usage.get(key) or 0) for key in keys)
            self.output_tokens += int(usage.get(keys[-1]) or 0)
            self.cached_tokens += int(usage.get(cached_key) or 0)
