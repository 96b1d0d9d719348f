"""Numbers, lists and users' text in sentences."""

from collections.abc import Callable, Iterable, Sequence


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """On one line, and without the control characters that would steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def quoted(text: str, most: int = 60) -> str:
    return f"'{printable(text[:most])}{'...' * (len(text) > most)}'"


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def runs(numbers: Iterable[int], name: Callable[[int], str] = str) -> str:
    """`3 to 5 and 9`, for ascending numbers."""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return listing(" to ".join(map(name, dict.fromkeys(span))) for span in spans)


def snapshots(numbers: Iterable[int]) -> str:
    told = runs(numbers)
    return f"snapshot{'s' * (not told.isdigit())} {told}"


def percent(share: float) -> str:
    return f"{share:.0%}" if 0.095 <= share < 0.99 or share in (0, 1) else f"{share:.1%}"


def amount(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)
