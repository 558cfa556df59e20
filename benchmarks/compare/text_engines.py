"""A language model on each engine, behind two methods that take token ids.

`generate` decodes greedily past any end token, and gives the seconds to the first token and every reply's tokens.
An engine's package is imported when it is built: it exists in only one environment, and the import is timed.
"""

import json
import os
import time

Tokens = list[int]


class Vinostream:
    def __init__(self, path: str, weights: str, threads: int, streams: int, context: int) -> None:
        import vinostream as vs

        self.pipeline = vs.LLMPipeline(path, weights=weights, threads=threads)

    def generate(self, prompts: list[Tokens], new_tokens: int) -> tuple[float, list[Tokens]]:
        start = time.perf_counter()
        options = {"max_new_tokens": new_tokens, "ignore_eos": True, "do_sample": False}
        options["prompt_lookup"] = False  # the peers do not draft, and a small model's loops are easy to guess
        handles = [self.pipeline.submit(prompt, **options) for prompt in prompts]
        handles[0].read()
        first = time.perf_counter() - start
        return first, [handle.result().tokens for handle in handles]

    def fill(self, prompt: str, schema: dict) -> str:
        return self.pipeline.generate(prompt, json_schema=schema, apply_chat_template=False, max_new_tokens=200).text

    def log_likelihood(self, tokens: Tokens) -> float:
        return float(sum(self.pipeline.score(tokens)))


class LlamaCpp:
    """On the C API, because the `Llama` class can't batch sequences and adds work in Python to each token."""

    BATCH = 2048

    def __init__(self, path: str, weights: str, threads: int, streams: int, context: int, flash: bool = False) -> None:
        import llama_cpp as api

        api._logger.set_verbose(False)  # printing its log would count as loading
        self.api = api
        api.llama_backend_init()
        model = api.llama_model_load_from_file(path.encode(), api.llama_model_default_params())
        options = api.llama_context_default_params()
        options.n_ctx, options.n_seq_max, options.n_batch = streams * context, streams, self.BATCH
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(flash)
        self.context = api.llama_init_from_model(model, options)
        self.memory = api.llama_get_memory(self.context)
        self.vocab = api.llama_model_get_vocab(model)
        self.vocabulary = api.llama_vocab_n_tokens(self.vocab)
        self.batch = api.llama_batch_init(self.BATCH, 0, 1)
        self.last_prompts: list[Tokens] = []

    def _forward(self, entries: list[tuple[int, int, int, bool]]) -> list:
        """Runs (sequence, position, token, wanted) entries and gives the logits of the wanted ones."""
        import numpy as np

        batch, logits = self.batch, []
        for start in range(0, len(entries), self.BATCH):
            part = entries[start : start + self.BATCH]
            batch.n_tokens = len(part)
            for i, entry in enumerate(part):
                batch.seq_id[i][0], batch.pos[i], batch.token[i], batch.logits[i] = entry
                batch.n_seq_id[i] = 1
            if self.api.llama_decode(self.context, batch):
                raise RuntimeError("llama_decode failed")
            rows = [self.api.llama_get_logits_ith(self.context, i) for i, entry in enumerate(part) if entry[3]]
            logits += [np.ctypeslib.as_array(row, (self.vocabulary,)) for row in rows]
        return logits

    def generate(self, prompts: list[Tokens], new_tokens: int) -> tuple[float, list[Tokens]]:
        start = time.perf_counter()
        entries = []
        for sequence, prompt in enumerate(prompts):
            cached = len(prompt) - 1 if prompts == self.last_prompts else 0  # as the others' prefix caches do
            self.api.llama_memory_seq_rm(self.memory, sequence, cached, -1)
            entries += [(sequence, i, prompt[i], i == len(prompt) - 1) for i in range(cached, len(prompt))]
        self.last_prompts = prompts
        replies = [[int(row.argmax())] for row in self._forward(entries)]
        first = time.perf_counter() - start
        for made in range(1, new_tokens):
            entries = [(i, len(prompts[i]) + made - 1, reply[-1], True) for i, reply in enumerate(replies)]
            for reply, row in zip(replies, self._forward(entries), strict=True):
                reply.append(int(row.argmax()))
        return first, replies

    def fill(self, prompt: str, schema: dict) -> str:
        """As llama.cpp's own programs do: the grammar checks the likeliest token, and the rest only if that fails."""
        import ctypes

        from llama_cpp.llama_grammar import json_schema_to_gbnf

        api, text = self.api, prompt.encode()
        rules = json_schema_to_gbnf(json.dumps(schema), list(schema["properties"]))
        grammar = api.llama_sampler_init_grammar(self.vocab, rules.encode(), b"root")
        ids = (api.llama_token * len(text))()
        count = api.llama_tokenize(self.vocab, text, len(text), ids, len(text), False, True)
        api.llama_memory_clear(self.memory, True)
        entries = [(0, i, ids[i], i == count - 1) for i in range(count)]
        reply, piece = b"", ctypes.create_string_buffer(256)
        for position in range(count, count + 200):
            (logits,) = self._forward(entries)
            token = self._allowed(grammar, logits, [logits.argmax()]) or self._allowed(grammar, logits, None)
            api.llama_sampler_accept(grammar, token)
            length = api.llama_token_to_piece(self.vocab, token, piece, len(piece), 0, False)
            reply += piece.raw[:length]
            if reply.rstrip().endswith(b"}"):  # the object is flat
                break
            entries = [(0, position, token, True)]
        api.llama_sampler_free(grammar)
        return reply.decode()

    def _allowed(self, grammar, logits, among: Tokens | None) -> int | None:
        import numpy as np

        ids = np.arange(self.vocabulary) if among is None else among
        data = np.zeros(len(ids), [("id", "i4"), ("logit", "f4"), ("p", "f4")])
        data["id"], data["logit"] = ids, logits[ids]
        pointer = data.ctypes.data_as(self.api.llama_token_data_p)
        self.api.llama_sampler_apply(grammar, self.api.llama_token_data_array(pointer, len(data), -1, False))
        best = data[data["logit"].argmax()]
        return int(best["id"]) if np.isfinite(best["logit"]) else None

    def log_likelihood(self, tokens: Tokens) -> float:
        import numpy as np

        self.api.llama_memory_clear(self.memory, True)
        self.last_prompts = []
        rows = self._forward([(0, i, token, True) for i, token in enumerate(tokens[:-1])])
        return sum(
            float(row[token] - row.max() - np.log(np.exp(row - row.max()).sum()))
            for row, token in zip(rows, tokens[1:], strict=True)
        )


class OpenVinoGenAI:
    def __init__(
        self, path: str, weights: str, threads: int, streams: int, context: int, paged: bool = True, cache: bool = False
    ) -> None:
        import openvino_genai

        properties = {"INFERENCE_NUM_THREADS": threads}
        if cache:
            properties["CACHE_DIR"] = os.path.join(path, "compiled")
        self.batching = paged and streams > 1
        if self.batching:
            scheduler = openvino_genai.SchedulerConfig()
            self.pipeline = openvino_genai.ContinuousBatchingPipeline(path, scheduler, "CPU", properties)
        else:
            properties["ATTENTION_BACKEND"] = "PA" if paged else "SDPA"
            self.pipeline = openvino_genai.LLMPipeline(path, "CPU", **properties)

    def generate(self, prompts: list[Tokens], new_tokens: int) -> tuple[float, list[Tokens]]:
        import numpy as np
        from openvino import Tensor
        from openvino_genai import GenerationConfig

        ids = np.array(prompts, dtype=np.int64)
        config = GenerationConfig(max_new_tokens=new_tokens, ignore_eos=True, do_sample=False)
        if self.batching:
            results = self.pipeline.generate([Tensor(row[None]) for row in ids], [config] * len(ids))
            return results[0].perf_metrics.get_ttft().mean / 1000, [result.m_generation_ids[0] for result in results]
        result = self.pipeline.generate(Tensor(ids), config)
        return result.perf_metrics.get_ttft().mean / 1000, result.tokens

    def fill(self, prompt: str, schema: dict) -> str:
        from openvino_genai import GenerationConfig, StructuredOutputConfig

        config = GenerationConfig(max_new_tokens=200, apply_chat_template=False)
        config.structured_output_config = StructuredOutputConfig(json_schema=json.dumps(schema))
        return self.pipeline.generate(prompt, config)
