"""Text as vectors: of its words, or from a sentence model, which embeds it once per user."""

import hashlib
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from jaxdmon.data.words import word_vectors
from jaxdmon.runtime.machine import cache_folder
from jaxdmon.support.checks import InputError, require

WORDS, TEXTS_PER_COMMIT = "words", 1024


def _extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            "give --text-model words, or install the text extra: pip install '.[text]' in a clone"
        ) from error


def _revision(name: str) -> str:
    """A folder's is a digest of its files. A hub's model stays as it was first downloaded."""
    if (folder := Path(name)).is_dir():
        digest = hashlib.blake2b(digest_size=20)
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            with path.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha1").digest())
        return digest.hexdigest()
    hub, full = _extra("huggingface_hub"), name if "/" in name else f"sentence-transformers/{name}"
    for repository in dict.fromkeys((full, name)):
        try:
            file = hub.try_to_load_from_cache(repository, "config.json")
            file = file if isinstance(file, str) else hub.hf_hub_download(repository, "config.json")
            return Path(file).parent.name
        except (OSError, ValueError) as error:
            reason = str(error).strip().splitlines()[0]
    raise InputError(f"cannot load the text model {name}: {reason}")


def pinned(name: str) -> str:
    """As `NAME@REVISION`, so that vectors of a model that has changed never meet the old ones."""
    return (
        name if name == WORDS or re.search(r"@[0-9a-f]{40}$", name) else f"{name}@{_revision(name)}"
    )


@lru_cache(1)
def _load(full_name: str) -> Any:
    name, _, revision = full_name.rpartition("@")
    is_same = not Path(name).is_dir() or _revision(name) == revision
    require(is_same, f"the text model in {name} has changed: put it back, or use a new folder")
    torch, transformers, library = map(_extra, ("torch", "transformers", "sentence_transformers"))
    transformers.logging.disable_progress_bar()
    try:
        model = library.SentenceTransformer(name, revision=revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"cannot load the text model {name}: {reason}") from error
    # Half precision doubles the speed where the hardware has it. Other hardware gets the same
    # rounded weights, so that a move between machines does not look like a change of topic.
    model.bfloat16()
    native = model.device.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16")
    return model if native else model.float()


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()


def _cache_file(name: str) -> Path | str:
    folder = cache_folder("embeddings")
    return folder / f"{_digest(name).hex()}.sqlite" if folder else ":memory:"


@contextmanager
def _opened(file: Path | str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file, timeout=600)) as cache:
            yield cache
    except sqlite3.Error as error:
        raise OSError(f"the cache {file}, which may be deleted: {error}") from None


def embed(texts: Sequence[str], name: str, progress: bool = True) -> np.ndarray:
    """[texts, dimensions] of unit length. The cache holds digests of the texts, never the texts."""
    if name == WORDS:
        return word_vectors(texts)
    name, keys = pinned(name), {text: _digest(text) for text in texts}
    with _opened(_cache_file(name)) as cache:
        cache.execute("create table if not exists vectors (key blob primary key, vector blob)")
        query = "select vector from vectors where key = ?"
        found = {text: row[0] for text in keys for row in cache.execute(query, [keys[text]])}
        # Texts of one length need no padding in a batch.
        missing = sorted((text for text in keys if text not in found), key=len)
        model = _load(name) if missing else None
        shown = progress and bool(missing)
        limit = f"Reading up to {model.max_seq_length} tokens of each" if model else ""
        with tqdm(
            None, limit, len(missing), unit=" posts", disable=not shown, mininterval=1
        ) as bar:
            for first in range(0, len(missing), TEXTS_PER_COMMIT):
                part = missing[first : first + TEXTS_PER_COMMIT]
                vectors = model.encode(part, normalize_embeddings=True)  # type: ignore[union-attr]
                found.update(zip(part, map(bytes, vectors.astype(np.float16)), strict=True))
                with cache:
                    rows = [(keys[text], found[text]) for text in part]
                    cache.executemany("insert or ignore into vectors values (?, ?)", rows)
                bar.update(len(part))
    joined = np.frombuffer(b"".join(found[text] for text in texts), np.float16)
    return joined.reshape(len(texts), len(joined) // max(len(texts), 1))
