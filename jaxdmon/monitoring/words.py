"""The words and posts that mark a change."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from jaxdmon.data.named import NamedGraph
from jaxdmon.data.words import words_in

MOST_WORDS_KEPT, MOST_WORDS_SHOWN = 20_000, 12
POSTS_KEPT, LONGEST_POST = 3, 600
# The log likelihood ratio that chance hardly reaches in a vocabulary of ten thousand words.
LEAST_EVIDENCE = 10.0


class PostDigest(NamedTuple):
    count: int  # type: ignore[assignment]
    words: dict[str, int]  # in how many posts each stands
    furthest: list[tuple[str, str]]  # author and text of those furthest along the snapshot's turn


def digest_posts(network: NamedGraph, usual: np.ndarray) -> PostDigest:
    posts = network.posts
    if not (posts and posts.texts and usual.size):
        return PostDigest(0, {}, [])
    counts = Counter(word for text in posts.texts for word in words_in(text))
    kept = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:MOST_WORDS_KEPT]
    turned = posts.vectors - usual
    marked: dict[str, str] = {}
    for at in np.argsort(-(turned @ turned.mean(0)), kind="stable"):
        marked.setdefault(posts.texts[at][:LONGEST_POST], network.ids[posts.nodes[at]])
        if len(marked) == POSTS_KEPT:
            break
    return PostDigest(len(posts.texts), dict(kept), [(node, text) for text, node in marked.items()])


def pooled(digests: Sequence[PostDigest]) -> PostDigest:
    words: Counter[str] = Counter()
    for digest in digests:
        words.update(digest.words)
    return PostDigest(sum(digest.count for digest in digests), words, [])


def rising_words(before: PostDigest, after: PostDigest) -> list[dict[str, Any]]:
    """Those at least twice as common as before, by Dunning's likelihood ratio."""
    if not (before.count and after.words):
        return []
    names = list(after.words)
    counts = np.array([[digest.words.get(name, 0) for name in names] for digest in (before, after)])
    totals = np.array([[before.count], [after.count]])
    rates, common = counts / totals, counts.sum(0) / totals.sum()
    lacking = xlogy(totals - counts, (1 - rates) / (1 - common + 1e-12))
    evidence = (xlogy(counts, rates / common) + lacking).sum(0) * (rates[1] >= 2 * rates[0])
    return [
        {"word": names[at], "before": float(rates[0, at]), "after": float(rates[1, at])}
        for at in np.argsort(-evidence, kind="stable")[:MOST_WORDS_SHOWN]
        if evidence[at] >= LEAST_EVIDENCE
    ]
