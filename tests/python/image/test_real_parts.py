"""The tokenizer, the text encoder and the VAE, on published weights."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import diffusers
import numpy as np
import pytest
import torch
import transformers
import vinostream as vs
from huggingface_hub import hf_hub_download, snapshot_download

MODULES = Path(os.environ.get("VINOSTREAM_TEST_MODULES", Path(__file__).parents[3] / "build" / "tests" / "cpp"))
TEXTS = [
    "",
    " ",
    "A lighthouse in a storm, oil on canvas, 8k.",
    "  leading,   inner\tand\r\ntrailing \n",
    "\ufeffÜber naïve café cafe\u0301 ½ ﬁ Ⅷ ＡＢＣ ™ …",
    "猫と犬 🦊🦊 Привет ελληνικά ~{}",
    "the <extra_id_0> end</s><pad> <unk>x",
    "▁marks ▁▁ of their own",
    "supercalifragilisticexpialidocious" * 3 + " 3.14159 1,000,000",
    "Light falls through tall windows on a desk covered with maps, brass instruments and a sleeping cat. " * 9,
]


@pytest.fixture(scope="module")
def flan(download):
    return download("google/flan-t5-small")


@pytest.fixture(scope="module")
def their_tokenizer(flan):
    return transformers.AutoTokenizer.from_pretrained(flan)


def run_part(*arguments, lines):
    if not (MODULES / "image_parts").exists():
        pytest.skip("needs the C++ tests built: scripts/test does that")
    text = "\n".join(" ".join(map(str, line)) for line in lines)
    done = subprocess.run(
        [MODULES / "image_parts", *arguments], input=text.encode(), stdout=subprocess.PIPE, check=True
    )
    return np.frombuffer(done.stdout, np.float32)


@pytest.mark.parametrize("file", ["tokenizer.json", "spiece.model"])  # PixArt is published with the second alone
def test_the_tokenizer_matches_transformers(tmp_path, flan, their_tokenizer, file):
    shutil.copy(hf_hub_download("google/flan-t5-small", file), tmp_path)
    shutil.copy(flan / "tokenizer_config.json", tmp_path)
    ours, chance = vs.Tokenizer(tmp_path), random.Random(0)
    pieces = [piece.replace("▁", " ") for piece in sorted(their_tokenizer.get_vocab())] + list(
        " \n\u00a0猫🦊ÆßŒ①"
    ) * 500
    for text in TEXTS + ["".join(chance.choices(pieces, k=12)) for _ in range(2000)]:
        assert ours.encode(text) == their_tokenizer.encode(text), text
    assert ours.decode(ours.encode(TEXTS[2])) == TEXTS[2]


def test_a_damaged_sentencepiece_model_is_named(tmp_path, flan):
    shutil.copy(flan / "tokenizer_config.json", tmp_path)
    whole = Path(hf_hub_download("google/flan-t5-small", "spiece.model")).read_bytes()
    for content in b"", whole[:-100], b"version https://git-lfs.github.com/spec/v1":
        (tmp_path / "spiece.model").write_bytes(content)
        with pytest.raises(vs.ModelError, match=r"spiece\.model"):
            vs.Tokenizer(tmp_path)


def test_the_text_encoder_matches_transformers_and_caches_each_block(tmp_path, monkeypatch, flan, their_tokenizer):
    monkeypatch.setenv("VINOSTREAM_CACHE", str(tmp_path))
    prompts = [their_tokenizer.encode(text) for text in (TEXTS[0], TEXTS[2], TEXTS[-1])]
    model = transformers.T5EncoderModel.from_pretrained(flan).requires_grad_(False)
    theirs = np.concatenate([model(torch.tensor([ids])).last_hidden_state[0] for ids in prompts])
    assert np.abs(run_part("encode", flan, "f32", lines=prompts).reshape(theirs.shape) - theirs).max() < 1e-4

    packed = run_part("encode", flan, "int8", lines=prompts).reshape(theirs.shape)
    assert np.linalg.norm(packed - theirs) < 0.05 * np.linalg.norm(theirs)
    blocks = sorted(tmp_path.glob("*.weights"))
    assert len(blocks) == model.config.num_layers
    blocks[0].write_bytes(blocks[0].read_bytes()[:100_000])
    assert np.array_equal(run_part("encode", flan, "int8", lines=prompts[1:2]), packed[1 : 1 + len(prompts[1])].ravel())


def test_the_decoder_matches_diffusers_on_pixarts_own_vae():
    folder = snapshot_download("stabilityai/sd-vae-ft-ema", allow_patterns=["config.json", "*.safetensors"])
    vae = diffusers.AutoencoderKL.from_pretrained(folder).requires_grad_(False)
    latent = torch.randn(1, 4, 5, 9, generator=torch.Generator().manual_seed(0))
    theirs = vae.decode(latent / vae.config.scaling_factor).sample[0].permute(1, 2, 0).numpy()
    lines = [latent.shape[2:], latent.flatten().tolist()]
    assert np.abs(run_part("decode", folder, "f32", lines=lines).reshape(theirs.shape) - theirs).max() < 1e-3
