"""Chooses the subcommand, and turns a user's mistake into one line."""

import argparse
import sys
from pathlib import Path

from jaxdmon.checks import InputError


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("jaxdmon", version("jaxdmon"))
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "jaxdmon", description="Tells when the community structure of a network has changed."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("simulate", help="run a simulation study")
    figures = commands.add_parser("figures", help="remake the paper's Figures 3, 5 and 6")
    figures.add_argument("--out", type=Path, required=True, metavar="DIR", help="where they go")
    return parser


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] == ["simulate"]:  # its arguments are Hydra's
        from jaxdmon.cli.simulate import simulate

        simulate(arguments[1:])
        return
    options = _parser().parse_args(arguments)
    from jaxdmon.cli.figures import paper_figures

    paper_figures(options.out.expanduser())


def main() -> int:
    try:
        _dispatch(sys.argv[1:])
    except (InputError, OSError) as error:
        print(f"jaxdmon: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("jaxdmon: stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    return 0
