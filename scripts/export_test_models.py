"""Makes the exported folders that tests/python/models/test_exported.py needs. scripts/export-test-models runs it."""

import os
import sys
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import torch
import transformers
from optimum.commands.optimum_cli import main as optimum_cli

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT, SPEECH = "text-generation-with-past", "automatic-speech-recognition-with-past"
TINY = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}


def export(model: str | Path, target: Path, task: str, weights: str, *options: str) -> None:
    if target.exists():
        return
    partial = target.with_name(target.name + ".partial")
    sys.argv = ["optimum-cli", "export", "openvino", "--model", str(model), "--task", task, "--weight-format", weights]
    sys.argv += [*options, "--disable-convert-tokenizer", str(partial)]
    optimum_cli()
    partial.rename(target)


def random_checkpoint(folder: Path, model_type: str, **config: object) -> Path:
    torch.manual_seed(0)
    settings = transformers.AutoConfig.for_model(model_type, vocab_size=49152, initializer_range=0.15, **TINY, **config)
    transformers.AutoModelForCausalLM.from_config(settings).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SMOLLM).save_pretrained(folder)
    return folder


def main(out: Path) -> None:
    # Two architectures that vinostream does not build. The second has a sliding window.
    neox = random_checkpoint(out / "gpt_neox-checkpoint", "gpt_neox")
    starcoder = random_checkpoint(out / "starcoder2-checkpoint", "starcoder2", sliding_window=21)
    export(neox, out / "gpt_neox", TEXT, "fp32")
    export(neox, out / "stateless", "text-generation", "fp32")
    export(starcoder, out / "starcoder2", TEXT, "fp32")
    export(SMOLLM, out / "smollm-int8", TEXT, "int8")
    export("openai/whisper-tiny", out / "whisper-fp32", SPEECH, "fp32")
    export("openai/whisper-tiny", out / "whisper-int4", SPEECH, "int4", "--group-size", "32", "--ratio", "1")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
