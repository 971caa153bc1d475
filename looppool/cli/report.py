"""`looppool report`."""

from collections.abc import Sequence

from looppool.builtin.reports import add_flags, requested
from looppool.cli.arguments import Parser
from looppool.pluginmanager.manager import Plugins
from looppool.store.stored_run import open_run
from looppool.system.terminal import printable


def parser() -> Parser:
    parser = Parser("report", epilog="With neither file, the page goes into the run's folder.")
    parser.add_run()
    add_flags(parser)
    parser.add_argument("--open", action="store_true", help="show the page in a browser")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_run(args.run)
    if not args.html and (args.open or not args.junitxml):
        args.html = run.folder / "report.html"
    reports = requested(vars(args), run.layout.project)
    result = run.result()
    mask = Plugins().masker().text
    for report in reports:
        report.write(run, result, mask)
        # A report that was sent to /dev/stdout must not have its own path added to it.
        if report.path.is_file() and not report.path.is_relative_to("/dev"):
            print(printable(str(report.path)))
    if args.open:
        import webbrowser

        webbrowser.open(reports[-1].path.as_uri())  # the page is the last report
    return 0
