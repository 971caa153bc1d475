"""An environment in which the real claude CLI can reach nothing but a scripted model."""

import json
import os
from pathlib import Path

_MADE_UP_KEY = "made-up-key-for-a-scripted-model-0000"


def claude_environment(claude: str | Path, url: str, home: Path, *trusted: Path) -> dict[str, str]:
    """Built from nothing, around a throw-away `home` whose first-run dialogs are answered."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [_MADE_UP_KEY[-20:]], "rejected": []},
        "projects": {str(folder.resolve()): {"hasTrustDialogAccepted": True} for folder in trusted},
    }
    (home / ".claude.json").write_text(json.dumps(answers))
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": os.environ.get("PATH", os.defpath),
        "TERM": "xterm-256color",
        "LANG": "C.UTF-8",
        "LOOPPOOL_CLAUDE": str(claude),
        "ANTHROPIC_API_KEY": _MADE_UP_KEY,
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
