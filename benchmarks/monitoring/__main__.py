"""Times `monitor`, and runs it on public data."""

import argparse
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.monitoring", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/monitoring"))
    parser.add_argument("--data", type=Path, help="run on these networks instead of timing")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    if options.data:
        from benchmarks.monitoring import real

        tables = {"known_events": real.known_events, "beside_peers": real.beside_peers}
        made = {name: make(options.data) for name, make in tables.items()}
    else:
        from benchmarks.monitoring import speed

        made = {"speed": speed.measure()}
    for name, table in made.items():
        text = f"# {name.replace('_', ' ').capitalize()}\n\n{table}"
        (options.out / f"{name}.md").write_text(text)
        print(text)


if __name__ == "__main__":
    main()
