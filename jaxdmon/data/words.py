"""Text as words, and as vectors of them that need no model."""

import zlib
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
import regex
from scipy.sparse import csr_array

# Saved monitors hold means of these vectors, so other ones need another name than `words`.
DIMENSIONS, POSTS_AT_ONCE = 256, 20_000
LONG = 10  # bytes of a word, beyond which it counts no more
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"(?!\d+\b)[\w--{_UNSPACED}]{{2,40}}(?:-[a-z\d]{{1,20}}\b)?", regex.V1)
_PAIR = regex.compile(rf"{_UNSPACED}{{2}}")
_LINK = regex.compile(r"https?://\S+")


def words_in(text: str) -> set[str]:
    """Scripts without spaces give pairs of letters."""
    text = _LINK.sub("", text).lower()
    return {*_WORD.findall(text), *(() if text.isascii() else _PAIR.findall(text, overlapped=True))}


def _hashed(texts: Sequence[str]) -> np.ndarray:
    each = [*map(words_in, texts)]
    places, words = pd.factorize(np.array([*chain(*each)], object))
    marks = np.array([zlib.crc32(word.encode(errors="replace")) for word in words], np.int64)
    # Long words are the rare ones, in any language (Zipf), and it is those that carry a topic.
    sizes = np.minimum([len(word.encode(errors="replace")) for word in words], LONG) ** 2.0
    entries = np.where(marks >> 31, sizes, -sizes)[places], marks[places] % DIMENSIONS
    stops = np.cumsum([0, *map(len, each)])
    rows = csr_array((*entries, stops), (len(texts), DIMENSIONS), np.float32).toarray()
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)


def word_vectors(texts: Sequence[str]) -> np.ndarray:
    """[texts, dimensions] of unit length. Each word adds ±1 to the dimension that its hash picks
    (Weinberger et al. 2009), so a word that the baseline lacked needs no new column."""
    vectors = np.zeros((len(texts), DIMENSIONS), np.float16)
    for first in range(0, len(texts), POSTS_AT_ONCE):
        vectors[first : first + POSTS_AT_ONCE] = _hashed(texts[first : first + POSTS_AT_ONCE])
    return vectors
