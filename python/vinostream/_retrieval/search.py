"""Finds passages of transcripts by their meaning."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .._transcript.segment import Segment
from .._transcript.transcript import Transcript
from .pipelines import TextEmbeddingPipeline, TextRerankPipeline

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_PASSAGE_CHARACTERS = 240  # two or three sentences: one alone often lacks its subject
_LONGEST_PAUSE = 5.0
_CANDIDATES = 50  # for a reranker


@dataclass
class Passage:
    source: str
    start: float
    end: float
    speaker: str | None
    text: str


def passages_of(source: str, segments: Sequence[Segment]) -> Iterator[Passage]:
    """Each has one speaker."""
    passage = None
    for segment in segments:
        if not (text := " ".join(segment.text.split())):
            continue
        goes_on = passage and passage.speaker == segment.speaker and segment.start - passage.end < _LONGEST_PAUSE
        if passage and goes_on and len(passage.text) + len(text) < _PASSAGE_CHARACTERS:
            passage.text, passage.end = f"{passage.text} {text}", segment.end
            continue
        if passage:
            yield passage
        passage = Passage(source, segment.start, segment.end, segment.speaker, text)
    if passage:
        yield passage


def default_model(transcripts: Mapping[str, Transcript]) -> str:
    """The small English model is the better one, where it can be used."""
    languages = {segment.language or each.language for each in transcripts.values() for segment in each.segments}
    return ENGLISH_MODEL if languages - {None} == {"en"} else MULTILINGUAL_MODEL


def best_passages(
    query: str,
    passages: Sequence[Passage],
    count: int,
    embedder: TextEmbeddingPipeline,
    reranker: TextRerankPipeline | None = None,
) -> list[tuple[Passage, float]]:
    """With their cosines, or with the reranker's scores."""
    import numpy as np

    vectors, wanted = embedder.embed_documents([passage.text for passage in passages]), embedder.embed_query(query)
    cosines = vectors @ wanted / (np.linalg.norm(vectors, axis=1) * np.linalg.norm(wanted))
    order = np.argsort(-cosines, kind="stable")[: max(count, _CANDIDATES)]
    if reranker is None:
        return [(passages[index], float(cosines[index])) for index in order[:count]]
    ranking = reranker.rerank(query, [passages[index].text for index in order])
    return [(passages[order[place]], score) for place, score in ranking[:count]]
