"""`looppool resume`."""

from collections.abc import Sequence

from looppool.cli.arguments import Parser
from looppool.cli.run_flags import add_flags, requested_plugins, with_flags
from looppool.cli.run_output import finish, show_collected
from looppool.errors import UsageError
from looppool.pluginmanager.manager import Plugins
from looppool.run.config import Config, plugins_of
from looppool.run.keyword import select
from looppool.run.resume import resume
from looppool.store.stored_run import open_run


def parser(plugins: Plugins | None = None) -> Parser:
    parser = Parser("resume")
    parser.add_run()
    answer = parser.add_mutually_exclusive_group()
    for flag, value in (("--approve", True), ("--reject", False)):
        answer.add_argument(
            flag,
            dest="approve",
            action="store_const",
            const=value,
            help=f"answer the waiting question with {'yes' if value else 'no'}",
        )
    parser.add_argument(
        "--message", metavar="TEXT", help="words for the answer, or else a note for the next agent"
    )
    parser.add_argument("--reload", action="store_true", help="read the playbook's files again")
    return add_flags(parser, plugins)


def main(argv: Sequence[str]) -> int:
    requested = requested_plugins(argv)
    try:
        plugins = Plugins(requested)
    except UsageError:  # the run may have turned a broken plugin off; if not, it fails below
        plugins = None
    # The run's own plugins may add flags, so the run is found before all of them can be parsed.
    first, _ = parser(plugins).parse_known(argv)
    run = open_run(first.run)
    config = Config.of_run(run, plugins_of(run, requested), first.sets, first.reload)
    args = parser(config.plugins).parse(argv)
    if args.collect_only:
        result = run.result()
        done = {play.id for play in result.plays if play.outcome and not play.outcome.resumable}
        left = [play_id for play_id in run.manifest.plays if play_id not in done]
        show_collected(select(left, args.keyword), result.waiting, None, args.json)
        return 0
    result = resume(with_flags(config, args), run, approve=args.approve, message=args.message)
    return finish(result, args.json)
