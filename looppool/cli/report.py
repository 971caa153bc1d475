"""`looppool report`."""

from collections.abc import Sequence

from looppool.cli.arguments import Parser
from looppool.pluginmanager.manager import Plugins
from looppool.store.stored_run import open_run
from looppool.system.terminal import printable
from looppool.views import report_files as writing


def parser() -> Parser:
    parser = Parser("report", epilog="With neither file, the page goes into the run's folder.")
    parser.add_run()
    writing.add_flags(parser)
    parser.add_argument("--open", action="store_true", help="show the page in a browser")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_run(args.run)
    if not args.html and (args.open or not args.junitxml):
        args.html = run.folder / "report.html"
    paths = writing.targets(vars(args), run.layout.project)
    result, mask = run.result(), Plugins().masker().text
    for kind, path in paths.items():
        writing.write(kind, path, run, result, mask)
        if path.is_file() and not path.is_relative_to("/dev"):
            print(printable(str(path)))
    if args.open:
        import webbrowser

        webbrowser.open(paths["html"].as_uri())
    return 0
