"""`looppool show`."""

import json
import sys
from collections.abc import Iterator, Sequence

from looppool.cli.arguments import Parser, positive
from looppool.cli.looking import as_info, only
from looppool.errors import UsageError
from looppool.run.collection import select_stored
from looppool.store.stored_run import StoredRun, open_run
from looppool.types.outcomes import RunResult
from looppool.types.runs import RunInfo
from looppool.views import show_json as facts
from looppool.views.history import History
from looppool.views.terminal import summary
from looppool.views.terminal import timeline as telling
from looppool.views.terminal.advice import resume_commands
from looppool.views.terminal.displays import show
from looppool.views.terminal.lines import BLANK, Line, field, gist


def parser() -> Parser:
    parser = Parser("show")
    parser.add_run()
    add = parser.add_argument
    add("-k", dest="keyword", metavar="EXPR", help="the spawns of the plays whose id matches")
    add("--spawn", metavar="N", type=positive(int), help="one spawn's prompt, tool calls and reply")
    add("--json", action="store_true", help="print one object on stdout")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_run(args.run)
    plays, is_live = select_stored(run, args.keyword), run.is_going
    if args.spawn:
        return _show_spawn(run, plays, args.spawn, args.json)
    result = only(plays, run.result())
    histories = [facts.read(run, play.id) for play in result.plays]
    info = as_info(run, plays, (rules for history in histories for rules in history.configured))
    if args.json:
        print(json.dumps(_as_json(info, result, histories, is_live)))
    else:
        in_detail = bool(args.keyword) or len(plays) == 1
        show(_lines(run, info, result, histories, in_detail, is_live), sys.stdout)
    return 0


def _lines(
    run: StoredRun,
    info: RunInfo,
    result: RunResult,
    histories: list[History],
    in_detail: bool,
    is_live: bool,
) -> Iterator[Line]:
    is_pool = len(run.manifest.plays) > 1
    yield from summary.heading(info, is_pool=is_pool)
    yield field("began", telling.date(run.manifest.created))
    if task := next(filter(None, map(facts.task, histories)), ""):
        yield field("task", gist(task))
    for history in histories if in_detail else ():
        yield BLANK
        yield from telling.play(history, info.project, titled=is_pool)
    yield BLANK
    which = "" if len(info.plays) == len(run.manifest.plays) == 1 else " -k PLAY"
    if is_live:
        command = "watch" if run.is_live else "resume"
        yield field("follow", f"looppool {command} {run.id}", fit="whole")
    yield field("more", f"looppool show {run.id}{which}{' --spawn N' * in_detail}", fit="whole")
    yield BLANK
    yield from summary.summary(info, result, live=is_live)


def _as_json(
    info: RunInfo, result: RunResult, histories: list[History], is_live: bool
) -> dict[str, object]:
    commands = [] if is_live else resume_commands(info, result)
    return result.to_json() | {
        "outcome": None if is_live else result.outcome,
        "live": is_live,
        "playbook": info.playbook,
        "task": next(map(facts.task, histories), ""),
        "seconds": round(result.seconds, 3),
        "resume": [command for _, command in commands],
        "plays": [
            play.to_json() | facts.play_json(history, info.project)
            for play, history in zip(result.plays, histories, strict=True)
        ],
    }


def _show_spawn(run: StoredRun, plays: list[str], number: int, as_json: bool) -> int:
    if len(plays) > 1:
        raise UsageError(f"--spawn needs one play, and there are {len(plays)} (choose it with -k)")
    history = facts.read(run, plays[0], in_full=number)
    spawns = {spawn.number: spawn for spawn in history.spawns}
    if (spawn := spawns.get(number)) is None:
        known = f"choose from 1 to {max(spawns)}" if spawns else "it has none"
        raise UsageError(f"{plays[0]} has no spawn {number} ({known})")
    if as_json:
        print(json.dumps(facts.whole_spawn_json(history, spawn)))
    else:
        show(telling.spawn(history, spawn, run.layout.project), sys.stdout)
    return 0
