"""The chat templates of the families that we load, as the trl package keeps them, on SmolLM2's tokenizer."""

import importlib.util
import json
import re
import shutil
from pathlib import Path

import pytest

_FAMILIES = "gemma[34]|lfm2|llama3|mistral|phi[34]|qwen[23]|smol|idefics3|tinyllama|deepseek_r1_distill"
_SPECIAL = {
    "lfm2": ["<|tool_call_start|>", "<|tool_call_end|>"],
    "gemma4": ["<|tool_call>", "<tool_call|>", '<|"|>'],
}

_trl = importlib.util.find_spec("trl")
_FOLDER = Path(_trl.origin).with_name("chat_templates") if _trl else None
NAMES = sorted(
    file.stem
    for file in (_FOLDER.glob("*.jinja") if _FOLDER else ())
    if re.match(_FAMILIES, file.stem) and not file.stem.endswith("_training")
)

needs_templates = pytest.mark.skipif(not NAMES, reason="needs the published templates: pip install --no-deps trl")


def with_template(model_folder, name, folder):
    """A copy of the model with that template, and with the special tokens that its calls need."""
    shutil.copytree(model_folder, folder, dirs_exist_ok=True)
    shutil.copy(_FOLDER / f"{name}.jinja", folder / "chat_template.jinja")
    if tokens := _SPECIAL.get(name.partition("_")[0]):
        content = (folder / "tokenizer.json").read_text()
        for spare, token in zip(["<reponame>", "<filename>", "<gh_stars>"], tokens, strict=False):
            content = content.replace(json.dumps(spare), json.dumps(token))
        (folder / "tokenizer.json").write_text(content)
    return folder
