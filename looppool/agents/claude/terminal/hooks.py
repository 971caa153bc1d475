"""The hooks through which an interactive claude tells what it is doing.

They are given by `--settings`, so they run beside the user's own, and no file of theirs is edited.
"""

import json
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looppool.agents.claude.settings import Settings, merged
from looppool.agents.claude.stream import Json
from looppool.system.lines import Tail

STATUS = "Status"
"""The event name that we give to calls of the status line command. No hook is told the cost."""

_OBSERVED = (
    *("SessionStart", "UserPromptSubmit", "Stop", "StopFailure", "SubagentStop", "Notification"),
    *("PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch"),
)
_DENIED = "Permission was denied: nobody is here to approve this. Carry on without it if you can."
_ANSWERED: dict[str, Json] = {
    "PermissionRequest": {"decision": {"behavior": "deny", "message": _DENIED}},
    "Elicitation": {"action": "decline"},
}
_NEED_A_PERSON = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode")


class Hooks:
    """Hooks run side by side, so each writes a file of its own and then adds its name to a list.

    The files hold prompts and tool results, unmasked. So they are kept out of the run's folder,
    and each is removed as it is read.
    """

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="looppool-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        self._names = Tail(self._folder / "list")

    def settings_file(self, settings: Settings) -> Path:
        """Write a role's settings, with our hooks added."""
        folder = shlex.quote(str(self._folder))
        tell = f"cat > {folder}/$$ && echo $$ >> {folder}/list"  # `$$` is the hook's process id
        commands = dict.fromkeys(_OBSERVED, tell)
        for name, answer in _ANSWERED.items():
            output = json.dumps({"hookSpecificOutput": {"hookEventName": name, **answer}})
            commands[name] = f"{tell}; echo {shlex.quote(output)}"
        ours = {
            "hooks": {
                n: [{"hooks": [{"type": "command", "command": c}]}] for n, c in commands.items()
            },
            "permissions": {"deny": [*_NEED_A_PERSON]},
            "disableAllHooks": False,
            "showTurnDuration": True,
        }
        status_line = {"statusLine": {"type": "command", "command": tell}}
        file = self._folder / "settings.json"
        file.write_text(json.dumps(merged(settings, ours) | status_line))
        return file

    def new_payloads(self) -> Iterator[Json]:
        for name in self._names.lines():
            with suppress(OSError, ValueError, TypeError, RecursionError):
                file = self._folder / str(int(name))
                payload = file.read_text(errors="replace")
                file.unlink()
                yield {"hook_event_name": STATUS, **json.loads(payload)}

    def close(self) -> None:
        self._scratch.cleanup()
