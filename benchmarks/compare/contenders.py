"""The engines and their settings. Where a peer's best setting depends on the work, each is a contender."""

from dataclasses import dataclass, field

US = "vinostream"


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    engine: str  # a class in one of the *_engines.py
    form: str  # of the model, see models.py
    options: dict = field(default_factory=dict)


SPEECH = (
    Contender(US, "speech_engines.Vinostream", "published"),
    Contender("faster-whisper", "speech_engines.FasterWhisper", "ct2"),
    Contender("faster-whisper, batched", "speech_engines.FasterWhisper", "ct2", {"batched": True}),
    Contender("OpenVINO GenAI", "speech_engines.OpenVinoGenAI", "openvino"),
    Contender("whisper.cpp", "speech_engines.WhisperCpp", "ggml"),
)
# vinostream pads a short clip to less than 30 s, so the one peer that can do the same gets to.
SHORT_CONTEXT = Contender("whisper.cpp, 15 s context", "speech_engines.WhisperCpp", "ggml", {"audio_ctx": 768})

TRANSDUCERS = (
    Contender(US, "speech_engines.VinostreamByDefault", "published"),
    Contender("ONNX Runtime", "speech_engines.OnnxAsr", "onnx"),
)
OUR_TEXT = Contender(US, "text_engines.Vinostream", "published")
LLAMA_CPP = Contender("llama.cpp", "text_engines.LlamaCpp", "gguf")
TEXT = (
    OUR_TEXT,
    LLAMA_CPP,
    Contender("llama.cpp, flash attention", "text_engines.LlamaCpp", "gguf", {"flash": True}),
    Contender("OpenVINO GenAI", "text_engines.OpenVinoGenAI", "openvino"),
    Contender("OpenVINO GenAI, stateful", "text_engines.OpenVinoGenAI", "openvino", {"paged": False}),
)
EMBEDDERS = (
    Contender(US, "embedding_engines.Vinostream", "published"),
    *(
        Contender(f"{name}, {batch} at a time", f"embedding_engines.{engine}", form, {"batch": batch})
        for name, engine, form in [
            ("ONNX Runtime", "OnnxRuntime", "encoder-onnx"),
            ("OpenVINO GenAI", "OpenVinoGenAI", "openvino"),
        ]
        for batch in (1, 4, 32)
    ),
    Contender("llama.cpp", "embedding_engines.LlamaCpp", "encoder-gguf"),
    Contender("llama.cpp, flash attention", "embedding_engines.LlamaCpp", "encoder-gguf", {"flash": True}),
)
EXPORTED = (Contender(US, "text_engines.Vinostream", "openvino"), *(c for c in TEXT if c.form == "openvino"))
COMPILE_CACHE = Contender("OpenVINO GenAI, cached", "text_engines.OpenVinoGenAI", "openvino", {"cache": True})
