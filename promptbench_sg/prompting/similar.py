"""BM25 ranking for the `similar` sampler."""

import re
from collections.abc import Callable, Iterable, Iterator

import bm25s
import numpy as np

_WORD = re.compile(r"\w+")


def ranker(documents: Iterable[str]) -> Callable[[str], Iterator[int]]:
    """Query -> positions, the most similar first. Ties go to the earlier document."""
    vocabulary: dict[str, int] = {"": 0}
    corpus = [
        [vocabulary.setdefault(word, len(vocabulary)) for word in _WORD.findall(text.lower())]
        or [0]
        for text in documents
    ]
    # Spelt out, since a new default in the library would change prompts and cache keys.
    index = bm25s.BM25(k1=1.5, b=0.75, method="lucene")
    index.index(bm25s.tokenization.Tokenized(corpus, vocabulary), show_progress=False)

    def rank(query: str) -> Iterator[int]:
        words = [word for word in _WORD.findall(query.lower()) if word in vocabulary]
        scores = np.array(index.get_scores(words or [""]), dtype=float).round(4)
        for _ in range(len(scores)):
            best = int(scores.argmax())
            scores[best] = -np.inf
            yield best

    return rank
