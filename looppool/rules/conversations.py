"""What is left of a role's conversation after a turn, for its next prompt to go by."""

from msgspec.structs import replace

from looppool.types.records import SpawnFinished
from looppool.types.spawns import Conversation
from looppool.types.text import shorten

_SHORT_OPENING_CHARS = 4000


def continued(
    known: Conversation | None, session_id: str, prompt: str, cost_usd: float
) -> Conversation:
    """The conversation that a spawn is in. If it replaces `known`, it inherits the opening."""
    if known is None:
        return Conversation(session_id, prompt, cost_usd)
    opening = known.opening or prompt
    if known.id != session_id:
        return Conversation(session_id, opening, cost_usd)
    return replace(known, opening=opening, cost_usd=known.cost_usd + cost_usd)


def after_turn(
    conversation: Conversation, prompt: str, turn: SpawnFinished, is_starting_over: bool
) -> Conversation:
    """A conversation that has gone bad loses its id, and its opening if that may be the cause."""
    result, opening = turn.result, conversation.opening
    if result.broken or result.declined:
        if opening == prompt or (is_starting_over and result.declined):
            return Conversation("")
        short = shorten(opening, _SHORT_OPENING_CHARS)
        return Conversation("", short if is_starting_over else opening)
    if is_starting_over and turn.was_turned_away:  # the message with the task may not have stayed
        return Conversation("", opening)
    is_owed_the_task = result.compacted or (conversation.compacted and not result.ok)
    return replace(conversation, compacted=is_owed_the_task)
