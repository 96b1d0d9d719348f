"""Times `monitor`, and runs it on public data."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.monitoring import local, real, speed, streams


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.monitoring", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/monitoring"))
    parser.add_argument("--data", type=Path, help="a folder of the public networks")
    parts = ["speed", "streams", "local", "figure2", *real.TABLES]
    parser.add_argument("--parts", nargs="+", choices=parts)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    tables = {name: partial(make, options.data) for name, make in real.TABLES.items()}
    tables |= {"speed": speed.measure, "streams": streams.measure, "local": local.measure}
    for name in options.parts or (real.TABLES if options.data else ["speed"]):
        if name == "figure2":
            real.figure2(options.data).savefig(options.out / "figure2.png", dpi=110)
            continue
        text = f"# {name.replace('_', ' ').capitalize()}\n\n{tables[name]()}"
        (options.out / f"{name}.md").write_text(text)
        print(text)


if __name__ == "__main__":
    main()
