"""Tiny PixArt pipelines with random weights, as diffusers saves them."""

import json
import string

import diffusers
import torch
import transformers

diffusers.utils.logging.disable_progress_bar()

WORDS = ["a", "red", "fox", "in", "the", "snow", "blurry", "boat"]


def tiny_tokenizer():
    pieces = [(name, 0.0) for name in ("<pad>", "</s>", "<unk>")] + [("▁", -2.0)]
    pieces += [(f"▁{word}", -3.0) for word in WORDS] + [(letter, -5.0) for letter in string.ascii_lowercase + ",."]
    return transformers.T5Tokenizer(vocab=pieces, extra_ids=0)


def tiny_pipeline(variant="Alpha", scheduler=None, text=None, vae=None, **transformer):
    """Pictures are twice the size of their latents, and 16 pixels square by default."""
    torch.manual_seed(0)
    tokenizer = tiny_tokenizer()
    t5 = {"d_model": 40, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 3, "feed_forward_proj": "gated-gelu"}
    autoencoder = {
        "block_out_channels": (8, 16),
        "down_block_types": ("DownEncoderBlock2D",) * 2,
        "up_block_types": ("UpDecoderBlock2D",) * 2,
        "norm_num_groups": 4,
    }
    shape = {"num_attention_heads": 2, "attention_head_dim": 12, "cross_attention_dim": 24, "caption_channels": 40}
    pipeline = getattr(diffusers, f"PixArt{variant}Pipeline")(
        tokenizer=tokenizer,
        text_encoder=transformers.T5EncoderModel(transformers.T5Config(vocab_size=len(tokenizer), **t5 | (text or {}))),
        vae=diffusers.AutoencoderKL(**autoencoder | (vae or {})),
        transformer=diffusers.PixArtTransformer2DModel(**shape | {"num_layers": 2, "sample_size": 8} | transformer),
        scheduler=diffusers.DPMSolverMultistepScheduler(**scheduler or {}),
    )
    for model in (pipeline.text_encoder, pipeline.vae, pipeline.transformer):
        model.eval().requires_grad_(False)
        for name, weight in model.named_parameters():
            if "norm" in name:  # which start as ones and zeros, and so would hide a mistake
                weight += 0.2 * torch.randn_like(weight)
            if "attn2.to_out" in name or "attn1.to_q" in name or "relative_attention_bias" in name:
                weight *= 4
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def write_pixart(folder, *arguments, **options):
    pipeline = tiny_pipeline(*arguments, **options)
    pipeline.save_pretrained(folder)
    return pipeline


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def reference_images(pipeline, prompt, rng_seed=0, latents=None, **options):
    pictures = pipeline(
        prompt,
        generator=torch.Generator().manual_seed(rng_seed),
        latents=None if latents is None else torch.from_numpy(latents),
        use_resolution_binning=False,
        clean_caption=False,
        output_type="np",
        **options,
    )
    return (pictures.images * 255).round()
