"""Writes decoding.json: what transformers 4.55.4, the last release with DoLa built in, makes of a few prompts.

Run it in an environment of its own: pip install torch transformers==4.55.4
"""

import json
from pathlib import Path

import torch
import transformers

assert transformers.__version__ == "4.55.4"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CASES = [
    ("Why is the sky blue?", {"num_beams": 3, "num_return_sequences": 3}),
    ("What is the capital of France?", {"num_beams": 4, "num_return_sequences": 2, "length_penalty": 0.0}),
    ("Say hello.", {"num_beams": 2, "length_penalty": 2.0, "repetition_penalty": 1.3, "no_repeat_ngram_size": 2}),
    ("Count to ten.", {"repetition_penalty": 1.5}),
    ("Say yes, yes, yes.", {"no_repeat_ngram_size": 2, "min_new_tokens": 18}),
    ("Why is the sky blue?", {"dola_layers": "high", "repetition_penalty": 1.2}),
    ("Who wrote Hamlet?", {"dola_layers": "low", "repetition_penalty": 1.2}),
    ("Name a fruit.", {"dola_layers": [0, 11, 29], "repetition_penalty": 1.3}),
]

tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, torch_dtype=torch.float32)
lines = []
for prompt, options in CASES:
    options = {"max_new_tokens": 20, **options}
    ids = tokenizer.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)
    output = model.generate(
        torch.tensor([ids]), return_dict_in_generate="num_beams" in options, output_scores=True, **options
    )
    rows = [[*row[len(ids) :], tokenizer.eos_token_id] for row in getattr(output, "sequences", output).tolist()]
    case = {"prompt": prompt, "options": options, "tokens": [row[: row.index(tokenizer.eos_token_id)] for row in rows]}
    if "num_beams" in options:
        case["scores"] = [round(score, 5) for score in output.sequences_scores.tolist()]
    lines.append(json.dumps(case))
Path(__file__).with_name("decoding.json").write_text('{"version": 1, "cases": [\n' + ",\n".join(lines) + "\n]}\n")
