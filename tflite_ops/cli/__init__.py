"""The `tflite-ops` command.

Each subcommand is a module with `add_arguments(parser)` and `run(args)`, which may return an exit status.
The first line of its docstring is its help.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from tflite_ops.cli.console import error_line
from tflite_ops.errors import Error

_COMMANDS = ("run", "evaluate", "inspect", "bench", "convert")


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        status: int = args.command(args) or 0
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Error, OSError, MemoryError) as error:
        print(error_line(error), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tflite-ops", description="Run, score, inspect, time and convert segmentation models."
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        module.add_arguments(subparser)
        subparser.set_defaults(command=module.run)
    return parser
