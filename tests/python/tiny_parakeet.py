"""Parakeet checkpoints with random weights, small enough to make in a test."""

import string

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

PIECES = ["<unk>", "▁", *string.ascii_lowercase, *("▁" + letter for letter in string.ascii_lowercase), ".", "<blank>"]
BLANK = len(PIECES) - 1
ENCODER = {
    "hidden_size": 72,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "intermediate_size": 100,
    "subsampling_conv_channels": 20,
    "num_mel_bins": 80,
}
TRANSDUCER = {"blank_token_id": BLANK, "pad_token_id": 0, "decoder_hidden_size": 40}
HEADS = {
    "tdt": (transformers.ParakeetForTDT, TRANSDUCER),
    "rnnt": (transformers.ParakeetForRNNT, TRANSDUCER | {"max_symbols_per_step": 3, "num_decoder_layers": 1}),
    "ctc": (transformers.ParakeetForCTC, {"pad_token_id": BLANK}),
}


@torch.no_grad()
def write_parakeet(folder, head="tdt", **encoder):
    """Gives transformers' model of what it wrote."""
    torch.manual_seed(0)
    kind, settings = HEADS[head]
    model = kind(kind.config_class(encoder_config=ENCODER | encoder, vocab_size=len(PIECES), **settings)).eval()
    for name, tensor in model.state_dict().items():
        if name.endswith("running_var") or ("norm" in name and name.endswith("weight")):
            tensor.uniform_(0.5, 1.5)
        elif tensor.is_floating_point():
            tensor.normal_(0, 1.2 * tensor[0].numel() ** -0.5 if tensor.dim() > 1 else 0.1)
    if head == "ctc":  # what all frames have in common would choose one token for all
        model.ctc_head.bias -= model(torch.randn(1, 400, model.config.encoder_config.num_mel_bins)).logits[0].mean(0)
    (model.ctc_head if head == "ctc" else model.joint.head).bias[BLANK] += 0.5 if head == "ctc" else 1.5
    if head == "tdt":
        model.joint.head.bias[len(PIECES)] -= 1  # transformers sets no limit to the tokens at one frame
    model.generation_config.decoder_start_token_id = BLANK
    model.generation_config.suppress_tokens = list(range(len(PIECES), len(PIECES) + 5)) if head == "tdt" else None
    model.save_pretrained(folder)
    transformers.ParakeetFeatureExtractor(model.config.encoder_config.num_mel_bins).save_pretrained(folder)

    tokenizer = Tokenizer(models.BPE({piece: id for id, piece in enumerate(PIECES)}, [], unk_token="<unk>"))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return model


@torch.no_grad()
def reference(model, folder, samples):
    """The frames that the head gets, and the tokens."""
    inputs = transformers.AutoFeatureExtractor.from_pretrained(folder)(
        samples, sampling_rate=16000, return_tensors="pt"
    )
    length = int(model._get_subsampling_output_length(inputs.attention_mask.sum(-1)))
    if model.config.model_type == "parakeet_ctc":
        frames = model(**inputs).logits[0, :length]
        tokens, blank = frames.argmax(-1).unique_consecutive(), model.config.pad_token_id
    else:
        frames = model.get_audio_features(**inputs).pooler_output[0, :length]
        tokens, blank = model.generate(**inputs, max_new_tokens=4000).sequences[0], model.config.blank_token_id
    return frames.numpy(), [token for token in tokens.tolist() if token != blank]
