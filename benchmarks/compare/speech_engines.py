"""Whisper on each engine, behind one method. All decode greedily, in the given language, with their guards on.

An engine's package is imported when it is built: it exists in only one environment, and the import is timed.
"""

import ctypes
import sysconfig


class Vinostream:
    def __init__(self, path: str, weights: str, threads: int) -> None:
        import vinostream as vs

        self.pipeline = vs.ASRPipeline(path, weights=weights, threads=threads)

    def transcribe(self, audio, language: str) -> str:
        return self.pipeline.generate(audio, language=language).text


class VinostreamByDefault:
    """`ASRPipeline()`, which has to find the language out before it chooses Parakeet."""

    def __init__(self, path: str, weights: str, threads: int) -> None:
        import vinostream as vs

        self.pipeline = vs.ASRPipeline(weights=weights, threads=threads)

    def transcribe(self, audio, language: str) -> str:
        return self.pipeline.generate(audio).text


class FasterWhisper:
    def __init__(self, path: str, weights: str, threads: int, batched: bool = False) -> None:
        import faster_whisper

        self.model = faster_whisper.WhisperModel(path, device="cpu", compute_type=weights, cpu_threads=threads)
        self.options = {"beam_size": 1, "best_of": 1}
        if batched:
            self.model = faster_whisper.BatchedInferencePipeline(self.model)
            self.options["batch_size"] = 8

    def transcribe(self, audio, language: str) -> str:
        segments, _ = self.model.transcribe(audio, language=language, **self.options)
        return "".join(segment.text for segment in segments)


class WhisperCpp:
    def __init__(self, path: str, weights: str, threads: int, audio_ctx: int = 0) -> None:
        # Built from source, the module looks for these in the folder that it was built in.
        for library in ("ggml-base", "ggml-cpu", "ggml", "whisper"):
            ctypes.CDLL(f"{sysconfig.get_path('platlib')}/lib{library}.so")
        from pywhispercpp.model import Model

        options = {"greedy": {"best_of": 1}, "audio_ctx": audio_ctx, "print_progress": False}
        self.model = Model(path, n_threads=threads, context_params={"flash_attn": True}, **options)

    def transcribe(self, audio, language: str) -> str:
        return " ".join(segment.text for segment in self.model.transcribe(audio, language=language))


class OnnxAsr:
    def __init__(self, path: str, weights: str, threads: int) -> None:
        import onnx_asr
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.model = onnx_asr.load_model("nemo-conformer-tdt", path, quantization=weights, sess_options=options)

    def transcribe(self, audio, language: str) -> str:
        # Attention over a whole file would cost the peer more than the pieces that its users cut. Cutting is free here.
        pieces = range(0, len(audio), 30 * 16000)
        return " ".join(self.model.recognize(audio[start : start + 30 * 16000]) for start in pieces)


class OpenVinoGenAI:
    def __init__(self, path: str, weights: str, threads: int) -> None:
        import openvino_genai

        self.pipeline = openvino_genai.WhisperPipeline(path, "CPU", INFERENCE_NUM_THREADS=threads)

    def transcribe(self, audio, language: str) -> str:
        return self.pipeline.generate(audio, language=f"<|{language}|>", task="transcribe", num_beams=1).texts[0]
