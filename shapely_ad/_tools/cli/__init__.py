"""The `shapely-ad` command. It imports mypy and pygls only for the subcommands that use them."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import metadata, util

from shapely_ad._tools.analysis.results import Settings, SetupError

PASSED, FAILED, NOT_CHECKED = 0, 1, 2

_EXIT_CODES = """exit codes:
  0  no errors
  1  errors were found
  2  not all could be checked: a wrong path, a broken configuration, a syntax error"""


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Source lines may not fit the terminal's charset.
            stream.reconfigure(errors="backslashreplace")
    # Or Python frees mypy's trees one by one as it exits, which takes half as long as the check.
    atexit.register(gc.freeze)
    try:
        status = _run(options)
        if not sys.stdout.closed:
            sys.stdout.flush()
    except SetupError as error:
        print(f"shapely-ad: error: {error}", file=sys.stderr)
    except BrokenPipeError:  # As under `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except (Exception, SystemExit):
        traceback.print_exc()
        print("shapely-ad: error: mypy crashed, so the code was not checked", file=sys.stderr)
    else:
        return status
    return NOT_CHECKED


def _run(options: argparse.Namespace) -> int:
    config_file = options.config_file and os.path.abspath(options.config_file)
    settings = Settings(config_file, getattr(options, "strict_shapes", False))
    if options.command == "check":
        from shapely_ad._tools.cli.check import check

        return check(options.paths, settings, options.format)
    if options.command == "shapes":
        from shapely_ad._tools.cli.shapes import shapes

        return shapes(options.file, settings)
    if util.find_spec("pygls") is None:
        raise SetupError(
            "the language server needs pygls. In your clone of shapely_ad, run: "
            f'{sys.executable} -m pip install ".[ide]"'
        )
    from shapely_ad._tools.server.server import serve

    return serve(settings, options.all_errors, version())


def version() -> str:
    try:
        return metadata.version("shapely-ad")
    except metadata.PackageNotFoundError:
        return "(not installed)"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shapely-ad",
        description="Check and show the shapes of tensors, with mypy and shapely_ad's plugin.",
        allow_abbrev=False,
    )
    versions = f"shapely-ad {version()} (mypy {metadata.version('mypy')})"
    parser.add_argument("--version", action="version", version=versions)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        subparser.add_argument(
            "--config-file",
            metavar="FILE",
            help="mypy's configuration (default: the one that mypy would find)",
        )
        return subparser

    check = command("check", "report errors, and count the tensor ops that are proved", _EXIT_CODES)
    check.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="files, notebooks and folders (default: those that mypy is set to check, or else .)",
    )
    check.add_argument(
        "--format",
        choices=("text", "json", "github"),
        default="text",
        help="github gives annotations for GitHub Actions (default: text)",
    )
    shapes = command(
        "shapes", "print a file or a notebook with each line's shapes beside it", _EXIT_CODES
    )
    shapes.add_argument("file", metavar="FILE")
    lsp = command("lsp", "run the language server on standard input and output")
    lsp.add_argument(
        "--all-errors",
        action="store_true",
        help="report all of mypy's errors, and not only those about shapes",
    )
    # Many clients add this by themselves.
    lsp.add_argument("--stdio", action="store_true", help="accepted, and always in effect")
    for subparser in (check, lsp):
        subparser.add_argument(
            "--strict-shapes",
            action="store_true",
            help="make an error of each op that is left to run time",
        )
    return parser
