"""Draws a picture, and saves a preview half way."""

import argparse

import vinostream as vs
from PIL import Image


def show(item: vs.DenoisingStep) -> None:
    print(f"step {item.step} of {item.steps}")
    if item.step == item.steps // 2:
        Image.fromarray(item.preview()).save("preview.png")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a diffusers id or folder")
parser.add_argument("prompt")
arguments = parser.parse_args()

with vs.Text2ImagePipeline(arguments.model) as pipeline:
    pipeline.generate(arguments.prompt, streamer=show).save("out.png")
