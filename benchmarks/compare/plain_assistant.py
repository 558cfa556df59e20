"""faster-whisper, llama.cpp and Piper, one after the other. conversation.py starts it in the peers' environment.

It answers each line of JSON on standard input with the seconds from the end of the pause to the first sound.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

import llama_cpp
import numpy as np
import onnxruntime
import piper

from .models import converted
from .speech_engines import FasterWhisper


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    work, llm_name, voice_file, threads, *whispers = sys.argv[1:]
    work, threads = Path(work), int(threads)
    recognisers = {name: FasterWhisper(str(converted(work, name, "ct2", "int8")), "int8", threads) for name in whispers}
    options = {"n_ctx": 4096, "n_threads": threads, "n_threads_batch": threads, "chat_format": "chatml"}
    llm = llama_cpp.Llama(str(converted(work, llm_name, "gguf", "int8")), verbose=False, **options)
    voice = piper.PiperVoice.load(voice_file)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads  # by default it counts the machine's cores, not this process's
    voice.session = onnxruntime.InferenceSession(voice_file, settings)

    def first_sound(text: str) -> float:
        start = time.perf_counter()
        next(iter(voice.synthesize(text)))  # Piper gives a sentence at a time
        return time.perf_counter() - start

    for line in sys.stdin:
        samples, history, max_tokens = json.loads(line)
        audio, hearing = np.load(samples), {}
        for name, recogniser in recognisers.items():
            start = time.perf_counter()
            question = recogniser.transcribe(audio, "en").strip()
            hearing[name] = time.perf_counter() - start
        llm.create_chat_completion([*history, {"role": "user", "content": ""}], max_tokens=1)  # the history is cached

        start, reply, sentence = time.perf_counter(), "", None
        messages = [*history, {"role": "user", "content": question}]
        for chunk in llm.create_chat_completion(messages, temperature=0, max_tokens=max_tokens, stream=True):
            reply += chunk["choices"][0]["delta"].get("content") or ""
            if sentence is None and re.search(r"[.!?]\s", reply):
                sentence = time.perf_counter() - start
        whole = time.perf_counter() - start
        speaking = first_sound(reply)
        writing = {"the whole reply": whole, "the first sentence": sentence or whole}
        delays = {
            f"{name.split('/')[-1]}, after {text}": hearing[name] + writing[text] + speaking
            for name in hearing
            for text in writing
        }
        print(json.dumps(delays), file=answers, flush=True)


if __name__ == "__main__":
    main()
