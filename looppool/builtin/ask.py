"""`ask` roles: a question to the person at the terminal. With nobody there, the play pauses."""

from looppool import SpawnRequest, SpawnResult, ask_user, hookimpl


@hookimpl(trylast=True)
def looppool_spawn(request: SpawnRequest) -> SpawnResult | None:
    if request.kind != "ask":
        return None
    answer, run = request.answer, request.host.run_info
    # In a pool, a play that waited for a person would keep the other plays from its worker.
    if not answer and len(run.plays) == 1 and not run.delegated:
        answer = ask_user(run.mask(request.prompt), cancelled=lambda: request.host.interrupted)
    if answer:
        return SpawnResult(answer.text, 0 if answer.approved else 1)
    if request.host.interrupted:
        return SpawnResult("", -1, "interrupted", interrupted=True)
    return unanswered(request)


def unanswered(request: SpawnRequest) -> SpawnResult:
    """Make the result that pauses the play, with the question as the reason."""
    question = request.prompt.strip() or f"{request.role} is waiting for an answer."
    return SpawnResult(question, -1, "nobody is there to answer", interrupted=True)
