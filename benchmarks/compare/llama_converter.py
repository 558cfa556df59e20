"""Runs llama.cpp's own converter, from the folder that is the first argument, and leaves the vocabulary out.

The converter refuses a tokenizer that is not the family's, and a model with random weights has none.
"""

import json
import sys
from pathlib import Path

source, folder, target = map(Path, sys.argv[1:])
sys.path[:1] = [str(source), str(source / "gguf-py")]

import conversion  # noqa: E402
import gguf  # noqa: E402

config = json.loads((folder / "config.json").read_text())


def set_vocab(self) -> None:
    self.gguf_writer.add_tokenizer_model("none")
    self.gguf_writer.add_vocab_size(config["vocab_size"])


converter = conversion.get_model_class(config["architectures"][0])
converter.set_vocab, converter.no_mtp = set_vocab, True
converter(folder, gguf.LlamaFileType.MOSTLY_Q8_0, target).write()
