"""Chooses the subcommand, and turns a user's mistake into one line."""

import argparse
import atexit
import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import jaxdmon
from jaxdmon.cli import commands
from jaxdmon.cli.arguments import FILES, add_options
from jaxdmon.communities.options import MethodOptions, TieOptions
from jaxdmon.data.options import (
    AttributeOptions,
    EventOptions,
    FileOptions,
    GraphOptions,
    InspectOptions,
    PostOptions,
)
from jaxdmon.monitoring.options import DetectorOptions, Options
from jaxdmon.support.checks import InputError


def tune_process() -> None:
    """Call before importing JAX."""
    # Each core already has a thread that waits for its replication.
    os.environ.setdefault("JAX_CPU_ENABLE_ASYNC_DISPATCH", "false")
    os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")  # they slow the lowering
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads spin on the cores
    # Importing and tracing make many objects and hardly any garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # the last collection would take half a second


_EDGES = "graph", "EDGES", "source, target and perhaps weight; events with times; or a graph file"
_EVENTS = "events", "EVENTS", "time, source, target and perhaps weight: text, Excel or Parquet"
_FILE = "file", "FILE", "events, edges, attributes or posts"
_READING = EventOptions, FileOptions
# Each with its files, if it takes any, and its options.
COMMANDS: dict[str, tuple] = {
    "monitor": (_EVENTS, Options, *_READING, AttributeOptions, PostOptions, DetectorOptions),
    "communities": (_EDGES, MethodOptions, GraphOptions, *_READING, AttributeOptions),
    "ties": (_EDGES, TieOptions, GraphOptions, *_READING),
    "inspect": (_FILE, *_READING, InspectOptions),
    "example": (None,),
    "figures": (None,),
    "redraw": (None,),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("jaxdmon", description=jaxdmon.__doc__)
    parser.add_argument("--version", action="store_true", default=argparse.SUPPRESS, help="show it")
    add_command = parser.add_subparsers(dest="command", required=True).add_parser
    add_command("simulate", help="Run a simulation study.")
    for name, (table, *kinds) in COMMANDS.items():
        summary = getattr(commands, name).__doc__
        add = (command := add_command(name, help=summary, description=summary)).add_argument
        if table:
            add(table[0], metavar=table[1], help=table[2], **FILES)
        if name == "redraw":
            add("folder", type=Path, metavar="DIR", help="the `out` of a study")
        elif name != "inspect":
            add("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
        if name == "communities":
            add("--graphml", action="store_true", help="also write the graph for Gephi")
        if name == "monitor":
            add("--exit-on-alarm", action="store_true", help="exit with 3 on a new change")
            command.epilog = "A later call with the same DIR adds events, and needs no settings."
        add_options(command, *kinds)
    return parser


def _dispatch(arguments: list[str]) -> int:
    tune_process()
    if arguments[:1] == ["-sc"]:  # Hydra's completion calls the program without its subcommand
        words = os.environ.get("COMP_LINE", "").split(None, 2)
        if "install" not in "".join(arguments) and words[1:2] != ["simulate"]:
            print(*["simulate", *COMMANDS] * (len(words) < 3))
            return 0
        os.environ["COMP_LINE"] = f"jaxdmon {''.join(words[2:])}"
        arguments = ["simulate", *arguments]
    if arguments[:1] == ["simulate"]:  # its arguments are Hydra's
        from jaxdmon.cli.simulate import simulate

        simulate(arguments[1:])
        return 0
    if arguments[:1] == ["--version"]:
        print("jaxdmon", import_module("importlib.metadata").version("jaxdmon"))
        return 0
    options = vars(_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # ids may be in any script
    if "out" in options:
        options["out"] = options["out"].expanduser()
    return getattr(commands, options.pop("command"))(**options) or 0


def main() -> int:
    try:
        return _dispatch(sys.argv[1:])
    except (InputError, OSError) as error:
        print(f"jaxdmon: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except MemoryError:
        print("jaxdmon: out of memory: give a part of the data, or more memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("jaxdmon: stopped. The same command goes on from here.", file=sys.stderr)
        return 130
