"""`ask` roles."""

from looppool import SpawnRequest, SpawnResult, hookimpl


@hookimpl(trylast=True)
def looppool_spawn(request: SpawnRequest) -> SpawnResult | None:
    if request.kind != "ask":
        return None
    if answer := request.answer:
        return SpawnResult(answer.text, 0 if answer.approved else 1)
    return unanswered(request)


def unanswered(request: SpawnRequest) -> SpawnResult:
    """An unfinished question with an `output` pauses the play, for that reason."""
    why = f"{request.prompt.strip()}\n(answer with `looppool resume --approve` or `--reject`)"
    return SpawnResult(why, -1, "nobody is there to answer", interrupted=True)
