"""Times SmolVLM from a picture to the first token of its reply, in vinostream and in transformers, taking turns.

Each round has new pixels, so no cache helps. Both times include resizing and tiling. With --check it also compares
the greedy tokens at f32. Needs torch and transformers.
"""

import argparse
import os
import statistics
import time

import numpy as np
import torch
import transformers
import vinostream as vs
from PIL import Image, ImageDraw

QUESTION = "Describe this picture."


def make_picture(seed: int) -> Image.Image:
    generator = np.random.default_rng(seed)
    image = Image.fromarray(generator.integers(200, 256, (768, 1024, 3), dtype=np.uint8))
    ImageDraw.Draw(image).ellipse((100, 150, 500, 550), fill="red")
    ImageDraw.Draw(image).rectangle((600, 250, 900, 650), fill="blue")
    return image


class Transformers:
    def __init__(self, model: str, longest_edge: int | None) -> None:
        size = {"size": {"longest_edge": longest_edge}} if longest_edge else {}
        self.processor = transformers.AutoProcessor.from_pretrained(model, **size)
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(model, dtype=torch.float32)

    def generate(self, image: Image.Image, new_tokens: int) -> list[int]:
        messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]}]
        text = self.processor.apply_chat_template(messages, add_generation_prompt=True)
        inputs = self.processor(text=text, images=[image], return_tensors="pt")
        output = self.model.generate(**inputs, max_new_tokens=new_tokens, min_new_tokens=new_tokens, do_sample=False)
        return output[0, -new_tokens:].tolist()


class Vinostream:
    def __init__(self, model: str, longest_edge: int | None, weights: str, threads: int) -> None:
        self.pipeline = vs.VLMPipeline(model, weights=weights, threads=threads, longest_edge=longest_edge)

    def generate(self, image: Image.Image, new_tokens: int) -> list[int]:
        lengths = {"max_new_tokens": new_tokens, "min_new_tokens": new_tokens}
        return self.pipeline.generate(QUESTION, images=[image], do_sample=False, **lengths).tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--longest-edge", type=int, help="default: the processor's, which makes 13 tiles")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--check", action="store_true", help="compare 32 greedy tokens at f32")
    arguments = parser.parse_args()

    torch.set_num_threads(arguments.threads)
    reference = Transformers(arguments.model, arguments.longest_edge)
    if arguments.check:
        exact = Vinostream(arguments.model, arguments.longest_edge, "f32", arguments.threads)
        if exact.generate(make_picture(0), 32) != reference.generate(make_picture(0), 32):
            raise SystemExit("the greedy tokens at f32 differ")
        print("32 greedy tokens at f32 are the same")

    ours = Vinostream(arguments.model, arguments.longest_edge, "int8", arguments.threads)
    engines = {"vinostream, int8": ours, "transformers, f32": reference}
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for turn in range(arguments.rounds):
        picture = make_picture(turn + 1)
        for name in sorted(engines, reverse=turn % 2 == 1):
            start = time.perf_counter()
            engines[name].generate(picture, 1)
            seconds[name].append(time.perf_counter() - start)
            print(f"{name}: {seconds[name][-1]:.2f} s", flush=True)
    if arguments.rounds:
        our_time, their_time = map(statistics.median, seconds.values())
        print(f"medians: {our_time:.2f} s against {their_time:.2f} s, {their_time / our_time:.2f} times sooner")


if __name__ == "__main__":
    main()
