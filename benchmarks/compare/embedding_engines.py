"""An embedding model on each engine, from texts to normalised mean vectors, tokenising included.

Peers that pad get their texts sorted by length, as sentence-transformers does it.
"""

from collections.abc import Callable


def _in_batches(texts: list[str], size: int, embed: Callable) -> list:
    order, vectors = sorted(range(len(texts)), key=lambda index: len(texts[index])), {}
    for start in range(0, len(order), size):
        batch = order[start : start + size]
        vectors.update(zip(batch, embed([texts[index] for index in batch]), strict=True))
    return [vectors[index] for index in range(len(texts))]


class Vinostream:
    def __init__(self, path: str, weights: str, threads: int) -> None:
        import vinostream as vs

        self.embed = vs.TextEmbeddingPipeline(path, weights=weights, threads=threads).embed_documents


class OnnxRuntime:
    def __init__(self, path: str, weights: str, threads: int, batch: int) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session, self.batch = onnxruntime.InferenceSession(f"{path}/model.onnx", options), batch
        self.tokenizer = Tokenizer.from_file(f"{path}/tokenizer.json")
        self.tokenizer.no_truncation()
        self.tokenizer.enable_padding()

    def embed(self, texts: list[str]) -> list:
        return _in_batches(texts, self.batch, self._embed)

    def _embed(self, texts: list[str]):
        import numpy as np

        encoded = self.tokenizer.encode_batch(texts)
        ids, mask = np.array([each.ids for each in encoded]), np.array([each.attention_mask for each in encoded])
        states = self.session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        sums = (mask[:, None].astype(np.float32) @ states)[:, 0]
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


class OpenVinoGenAI:
    def __init__(self, path: str, weights: str, threads: int, batch: int) -> None:
        from openvino_genai import TextEmbeddingPipeline

        config = TextEmbeddingPipeline.Config(pooling_type=TextEmbeddingPipeline.PoolingType.MEAN)
        self.pipeline, self.batch = TextEmbeddingPipeline(path, "CPU", config, INFERENCE_NUM_THREADS=threads), batch

    def embed(self, texts: list[str]) -> list:
        return _in_batches(texts, self.batch, self.pipeline.embed_documents)


class LlamaCpp:
    def __init__(self, path: str, weights: str, threads: int, flash: bool = False) -> None:
        from llama_cpp import Llama

        sizes = {"n_ctx": 256, "n_batch": 256, "n_ubatch": 256}  # it attends across a whole batch, so small is fast
        self.model = Llama(
            path, embedding=True, n_threads=threads, n_threads_batch=threads, flash_attn=flash, verbose=False, **sizes
        )

    def embed(self, texts: list[str]) -> list:
        return self.model.embed(texts, normalize=True)
