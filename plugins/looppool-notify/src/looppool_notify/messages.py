"""The wording of the notifications."""

import re
import time
from collections import Counter
from typing import NamedTuple

from looppool import PlayResult, RunInfo, RunResult, SpawnRequest, records

_DETAIL_CHARS = 500
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])")
_KINDS = {"completed": "success", "aborted": "failure", "exhausted": "failure", "failed": "failure"}


class Notification(NamedTuple):
    """What a service is sent."""

    title: str
    body: str
    kind: str
    """Apprise's type of notification, such as `success` or `warning`."""


TRIAL = Notification("looppool: a trial", "Messages about your runs will arrive here.", "info")


class Message(NamedTuple):
    """What there is to tell, before it is masked and the playbook's choices are applied."""

    occasion: str
    headline: str
    detail: str
    """Text from an agent or the project, which `details: false` leaves out."""
    facts: str = ""
    offers_resume: bool = False

    def worded(self, run: RunInfo, with_detail: bool) -> Notification:
        detail = run.mask(self.detail).strip() if with_detail else ""  # mask first, then cut
        if len(detail) > _DETAIL_CHARS:
            detail = detail[:_DETAIL_CHARS] + "…"
        where = f"To go on: looppool resume {run.id}" if self.offers_resume else f"Run {run.id}"
        body = "\n".join(filter(None, [detail, run.mask(self.facts), where]))
        title = run.mask(f"{run.playbook} in {run.project.name}: {self.headline}")
        return Notification(_inert(title), _inert(body), _KINDS.get(self.occasion, "warning"))


def ending(result: RunResult) -> Message:
    counts = Counter(str(play.outcome) for play in result.plays)
    counts["not started"] = len(result.pending)
    facts = []
    if counts.total() > 1:
        facts.append(", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count))
    minutes, seconds = divmod(round(result.seconds), 60)
    facts += [result.spent.describe_cost(), f"{minutes}m {seconds}s"]
    outcome = result.outcome.value
    return Message(outcome, outcome, result.reason, " · ".join(facts), result.resumable)


def paused_play(result: PlayResult) -> Message:
    facts = "Further pauses are counted when the run ends."
    return Message("paused", f"{result.id} is paused", result.reason, facts)


def question(request: SpawnRequest) -> Message:
    facts = f"{request.play_id} is waiting for an answer at its terminal."
    return Message("paused", f"{request.role} has a question", request.prompt, facts)


def usage_limit(wait: records.Waiting) -> Message:
    until = time.strftime("%a %H:%M %Z", time.localtime(wait.until))
    return Message("waiting", "usage limit", wait.reason, f"It tries again by itself at {until}.")


def outage(spawn: records.SpawnFinished, seconds: float) -> Message:
    facts = f"It has lasted {seconds // 60:.0f}m. The run keeps trying by itself."
    return Message("waiting", "outage", spawn.result.error or "", facts)


def _inert(text: str) -> str:
    """Put a zero-width space after `@`, so that an agent's @everyone notifies nobody."""
    return _MENTION.sub("@\u200b", text).encode(errors="replace").decode()
