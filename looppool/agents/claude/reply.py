"""A reply that came in parts. claude reports only the last, which may even be empty."""

from collections.abc import Mapping

_CUT_OFF = "Output token limit hit"


class ReplyParts:
    """It is given the top-level agent's messages, in order."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._message_id: object = None
        self._was_cut_off = False

    def add_text(self, text: str, message: Mapping[str, object]) -> None:
        if not text.strip():
            return
        message_id = message.get("id")
        if message_id and message_id == self._message_id:
            is_joined = self._parts[-1][-1].isspace() or text[0].isspace()
            self._parts.append(text if is_joined else f"\n{text}")
        elif self._was_cut_off:
            self._parts.append(text)
        else:
            self._parts = [text]
        self._message_id = message_id
        self._was_cut_off = message.get("stop_reason") == "max_tokens"

    def add_tool_call(self) -> None:
        self._message_id = None
        self._was_cut_off = False

    def add_message_to_model(self, text: str) -> None:
        """Headless, only claude's request for the rest shows that a text was cut off."""
        is_in_a_text = self._was_cut_off or self._message_id is not None
        self._message_id = None
        self._was_cut_off = is_in_a_text and text.startswith(_CUT_OFF)

    def whole(self, reported: str = "") -> str:
        """The reply that claude has `reported`, unless that is empty or only the last part."""
        text = "".join(self._parts)
        is_only_its_end = len(self._parts) > 1 and text.rstrip().endswith(reported.strip())
        return text if is_only_its_end or not reported.strip() else reported
