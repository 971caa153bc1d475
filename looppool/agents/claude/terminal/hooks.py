"""The hooks through which an interactive claude tells what it is doing.

They are given by `--settings`, so they run beside the user's own, and no file of theirs is edited.
"""

import json
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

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
_START_TURNS = ("ScheduleWakeup", "CronCreate")


class Hooks:
    """Hooks run side by side, so each writes a file of its own and then adds its name to a list.

    The files hold prompts and tool results, unmasked. So they are kept out of the run's folder,
    and each is removed as it is read.
    """

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="looppool-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        self._names = Tail(self._folder / "list")

    def arguments(self, given: Sequence[str], cwd: Path) -> list[str]:
        """Add our settings to `given`. claude obeys only one `--settings`, so both are merged."""
        rest, settings = _split_settings(given, cwd)
        folder = shlex.quote(str(self._folder))
        tell = f"cat > {folder}/$$ && echo $$ >> {folder}/list"
        commands = dict.fromkeys(_OBSERVED, tell)
        for name, answer in _ANSWERED.items():
            output = json.dumps({"hookSpecificOutput": {"hookEventName": name, **answer}})
            commands[name] = f"{tell}; echo {shlex.quote(output)}"
        for name, command in commands.items():
            entry = {"hooks": [{"type": "command", "command": command}]}
            settings.setdefault("hooks", {}).setdefault(name, []).append(entry)
        denied = settings.setdefault("permissions", {}).setdefault("deny", [])
        denied += [*_NEED_A_PERSON, *_START_TURNS]
        settings["statusLine"] = {"type": "command", "command": tell}
        settings |= {"disableAllHooks": False, "showTurnDuration": True}
        file = self._folder / "settings.json"
        file.write_text(json.dumps(settings))
        return [*rest, "--settings", str(file)]

    def new_payloads(self) -> Iterator[Json]:
        for name in self._names.lines():
            with suppress(OSError, ValueError, TypeError, RecursionError):
                file = self._folder / str(int(name))
                payload = file.read_text(errors="replace")
                file.unlink()
                yield {"hook_event_name": STATUS, **json.loads(payload)}

    def close(self) -> None:
        self._scratch.cleanup()


def _split_settings(arguments: Sequence[str], cwd: Path) -> tuple[list[str], Json]:
    """Separate `--settings` from the other arguments. Raises `OSError` if it cannot be read."""
    rest, given, words = [], "{}", iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag == "--settings":
            given = value if equals else next(words, "")
        else:
            rest.append(word)
    try:
        text = given if given.lstrip().startswith("{") else (cwd / given).read_text()
        return rest, {**json.loads(text)}
    except (OSError, ValueError, TypeError) as error:
        raise OSError(f"--settings cannot be read: {error} (mend the role's `args`)") from None
