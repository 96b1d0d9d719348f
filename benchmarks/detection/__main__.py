"""Measures the calibrated method's delays on large changes, and its ranking beside its peers."""

import argparse
import json
import re
from pathlib import Path

from benchmarks.detection import large, ranking

PARTS = {"large_changes": large.large_changes, "ranking": ranking.measure}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.detection", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/detection"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="a factor on all replications")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        results, table = PARTS[name](options.seed, options.scale)
        text = f"# {name.replace('_', ' ').capitalize()}\n\n{table}Seed {options.seed}.\n"
        (options.out / f"{name}.md").write_text(text)
        (options.out / f"{name}.json").write_text(
            re.sub(r"\bNaN\b", "null", json.dumps(results, indent=1)) + "\n"
        )
        print(text, flush=True)


if __name__ == "__main__":
    main()
