"""What is measured. The default sizes let the speed rows finish in about 40 minutes on two cores."""

from dataclasses import dataclass

from .contenders import (
    COMPILE_CACHE,
    EMBEDDERS,
    EXPORTED,
    LLAMA_CPP,
    OUR_TEXT,
    SHORT_CONTEXT,
    SPEECH,
    TEXT,
    TRANSDUCERS,
    Contender,
)

BASE, SMALL, TURBO = (f"openai/whisper-{size}" for size in ("base", "small", "large-v3-turbo"))
PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
LM_135M, LM_360M, LM_1_7B = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B"))


@dataclass(frozen=True, kw_only=True)
class Row:
    title: str
    model: str
    contenders: tuple[Contender, ...]
    weights: str = "int8"
    rounds: int = 1
    bar: float | None = None  # the least ratio to the best peer that the project accepts
    vnni_bar: float | None = None  # where that differs on a CPU with VNNI

    def bar_on(self, cpu: str) -> float | None:
        return self.vnni_bar if self.vnni_bar and "vnni" in cpu else self.bar


@dataclass(frozen=True, kw_only=True)
class LongAudio(Row):
    recordings: int  # how many, counted from the shortest


@dataclass(frozen=True, kw_only=True)
class PeakMemory(LongAudio):
    pass


@dataclass(frozen=True, kw_only=True)
class Clip(Row):
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Generation(Row):
    prompt_tokens: int
    new_tokens: int
    streams: int = 1


@dataclass(frozen=True, kw_only=True)
class Embedding(Row):
    texts: int
    words: tuple[int, int]  # the fewest and the most in a text
    calls: int = 1


@dataclass(frozen=True, kw_only=True)
class JsonObject(Row):
    pass


@dataclass(frozen=True, kw_only=True)
class Load(Row):
    pass


@dataclass(frozen=True, kw_only=True)
class WordErrors(Row):
    groups: tuple[str, ...]  # of recordings, see inputs.py


@dataclass(frozen=True, kw_only=True)
class Perplexity(Row):
    pass


def _generation(title: str, bar: float, model: str = LM_135M, **sizes) -> Generation:
    sizes = {"prompt_tokens": 16, "new_tokens": 128, "rounds": 5, "contenders": TEXT} | sizes
    return Generation(title=title, bar=bar, model=model, **sizes)


_BASE_LONG = {"model": BASE, "contenders": SPEECH, "recordings": 1, "rounds": 3}
_PARAKEET = {"model": PARAKEET, "contenders": TRANSDUCERS}
_MINILM = {"model": "sentence-transformers/all-MiniLM-L6-v2", "contenders": EMBEDDERS, "bar": 2, "rounds": 7}
_LARGE_STREAM = {"new_tokens": 48, "rounds": 3}
_LARGE_PROMPT = {"prompt_tokens": 512, "new_tokens": 1, "rounds": 3}
_LONG_PROMPT = {"prompt_tokens": 4000, "new_tokens": 1, "rounds": 2}

SPEED_ROWS: dict[str, Row] = {
    "base-long": LongAudio(title="whisper-base, long files", bar=2, vnni_bar=4, **_BASE_LONG),
    "small-long": LongAudio(
        title="whisper-small, long files", bar=1.7, vnni_bar=3.2, model=SMALL, contenders=SPEECH, recordings=1, rounds=2
    ),
    "base-clip": Clip(
        title="whisper-base, a 6 s clip",
        bar=2.5,
        vnni_bar=5,
        model=BASE,
        contenders=(*SPEECH, SHORT_CONTEXT),
        seconds=6,
        rounds=5,
    ),
    "turbo-long": LongAudio(
        title="whisper-large-v3-turbo, long files", bar=2, model=TURBO, contenders=SPEECH, recordings=1, rounds=2
    ),
    "turbo-clip": Clip(
        title="whisper-large-v3-turbo, a 6 s clip",
        bar=2,
        model=TURBO,
        contenders=(*SPEECH, SHORT_CONTEXT),
        seconds=6,
        rounds=3,
    ),
    "parakeet-long": LongAudio(
        title="The default (Parakeet), long files", bar=2.2, recordings=1, rounds=3, **_PARAKEET
    ),
    "parakeet-clip": Clip(title="The default (Parakeet), a 6 s clip", bar=2, seconds=6, rounds=5, **_PARAKEET),
    "base-memory": PeakMemory(title="whisper-base, peak memory", bar=1, **_BASE_LONG),
    "135m": _generation("SmolLM2-135M, one stream", 1.6),
    "360m": _generation("SmolLM2-360M, one stream", 1.5, LM_360M, rounds=3),
    "135m-int4": _generation("SmolLM2-135M int4, one stream", 1.8, weights="int4"),
    "1.7b": _generation("SmolLM2-1.7B, one stream", 1, LM_1_7B, **_LARGE_STREAM),
    "1.7b-int4": _generation("SmolLM2-1.7B int4, one stream", 1.6, LM_1_7B, weights="int4", **_LARGE_STREAM),
    "streams": _generation("SmolLM2-135M, 16 streams", 1.6, streams=16, new_tokens=96, rounds=3),
    "1.7b-streams": _generation("SmolLM2-1.7B, 16 streams", 2.1, LM_1_7B, streams=16, new_tokens=48, rounds=2),
    "prompt": _generation("SmolLM2-135M, a 512-token prompt", 1.4, vnni_bar=1.7, prompt_tokens=512, new_tokens=1),
    "1.7b-prompt": _generation("SmolLM2-1.7B, a 512-token prompt", 2, LM_1_7B, **_LARGE_PROMPT),
    "1.7b-int4-prompt": _generation(
        "SmolLM2-1.7B int4, a 512-token prompt", 1.5, LM_1_7B, weights="int4", **_LARGE_PROMPT
    ),
    "360m-long-prompt": _generation("SmolLM2-360M, a 4,000-token prompt", 2, LM_360M, **_LONG_PROMPT),
    "1.7b-long-prompt": _generation("SmolLM2-1.7B, a 4,000-token prompt", 2, LM_1_7B, **_LONG_PROMPT),
    "context": _generation("SmolLM2-135M, 4,000 tokens of context", 1.3, prompt_tokens=4000, new_tokens=64, rounds=2),
    "json": JsonObject(title="SmolLM2-360M, a whole JSON object", bar=2, model=LM_360M, contenders=TEXT, rounds=3),
    "exported": _generation("SmolLM2-135M, an exported folder", 0.9, contenders=EXPORTED),
    "exported-streams": _generation(
        "SmolLM2-135M, an exported folder, 16 streams", 0.9, contenders=EXPORTED, streams=16, new_tokens=96, rounds=3
    ),
    "embed": Embedding(title="all-MiniLM-L6-v2, texts of mixed lengths", texts=256, words=(4, 120), **_MINILM),
    "embed-query": Embedding(title="all-MiniLM-L6-v2, one short query", texts=1, words=(6, 10), calls=200, **_MINILM),
    "load": Load(
        title="SmolLM2-135M, import and load", bar=1, model=LM_135M, contenders=(*TEXT, COMPILE_CACHE), rounds=5
    ),
}

_LISTENERS = {"model": BASE, "contenders": SPEECH}
_SCORERS = {"model": LM_135M, "contenders": (OUR_TEXT, LLAMA_CPP)}

ACCURACY_ROWS: dict[str, Row] = {
    "wer": WordErrors(title="whisper-base, audiobooks", groups=("long", "short"), **_LISTENERS),
    "wer-talk": WordErrors(title="whisper-base, talk", groups=("calls", "meetings", "accents"), **_LISTENERS),
    "wer-joined": WordErrors(title="whisper-base, joined clips", groups=("German", "French"), **_LISTENERS),
    "perplexity-int8": Perplexity(title="SmolLM2-135M int8, perplexity over f32", weights="int8", **_SCORERS),
    "perplexity-int4": Perplexity(title="SmolLM2-135M int4, perplexity over f32", weights="int4", **_SCORERS),
}
