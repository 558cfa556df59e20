"""Measures each way to decode against plain decoding, in tokens a second after the first. Run it on an idle machine."""

import argparse
import statistics
import subprocess
import sys

import vinostream as vs

SMALL, LARGE = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"
STORY = "Tell me a long story about a lighthouse."
EDIT = '''Rename the variable `total` to `amount` in this function, and give the whole function back.

```python
def invoice_total(lines, tax_rate, discount=0.0):
    """Adds up the lines of an invoice, takes off the discount and adds the tax."""
    total = 0.0
    for line in lines:
        if line.quantity <= 0:
            raise ValueError(f"line {line.number} has no quantity")
        total += line.quantity * line.unit_price
    if discount > 0:
        total -= total * discount
    return round(total * (1 + tax_rate), 2)
```'''
TRANSCRIPT = (
    "So the plan for next week is that we finish the prototype of the remote control by Tuesday, and then we show it "
    "to the marketing team on Wensday morning. The budget is still twelve euros fifty for each unit, which means that "
    "we cannot have both the display and the speech recognition. I think we should drop the display, because it drains "
    "the batery and most people in the survey said that they would never look at it. If everybody agrees, I will write "
    "to the supplier this afternoon and ask for a new price for the rubber case."
)
CORRECT = f"Correct the spelling in this transcript, and give all of it back.\n\n{TRANSCRIPT}"
QUOTE = f"{TRANSCRIPT}\n\nQuote, word for word, the sentences of this transcript that are about the display."
ADVICE = "How should I prepare for my first long walk in the mountains?"
SAMPLE = {"do_sample": True, "rng_seed": 0}
UNGUESSABLE = {"temperature": 3.0, "max_new_tokens": 200, "ignore_eos": True, **SAMPLE}

TRANSFORMERS_DOLA = """
import sys, time, torch, transformers
name, threads, *ids = sys.argv[1:]
torch.set_num_threads(int(threads))
model = transformers.AutoModelForCausalLM.from_pretrained(name, torch_dtype=torch.float32)
class Clock(list):
    def put(self, tokens): self.append(time.perf_counter())
    def end(self): pass
for length in (4, 48):
    clock = Clock()
    model.generate(torch.tensor([list(map(int, ids))]), max_new_tokens=length, min_new_tokens=length, streamer=clock,
                   dola_layers="high", repetition_penalty=1.2)
print(transformers.__version__, (len(clock) - 2) / (clock[-1] - clock[1]))
"""


def compare(title, rounds, plain, other):
    """The two take turns, so that a drift in the machine's speed hits both."""
    pairs = [(plain().perf_metrics, other().perf_metrics) for _ in range(rounds)]
    ratio = statistics.median(after.throughput / before.throughput for before, after in pairs)
    before, after = (statistics.median(each.throughput for each in side) for side in zip(*pairs, strict=True))
    drafts = f", {pairs[0][1].acceptance_rate:.0%} of drafted tokens accepted" if pairs[0][1].num_draft_tokens else ""
    print(f"{title}: {before:.0f} -> {after:.0f} tokens/s, {ratio:.2f}x{drafts}", flush=True)


def call(llm, prompt, **options):
    return lambda: llm.generate(prompt, **{"max_new_tokens": 128, **options})


def sampling(arguments):
    llm, length = vs.LLMPipeline(SMALL, prompt_lookup=False), {"max_new_tokens": 32, "ignore_eos": True}
    for options in ({"top_p": 0.9}, {"top_k": 50, "top_p": 0.9, "min_p": 0.05, "repetition_penalty": 1.1}):
        sampled = call(llm, STORY, **length, **SAMPLE, **options)
        compare(f"Sampling, {options}", 5 * arguments.rounds, call(llm, STORY, **length), sampled)


def lookup(arguments):
    tasks = {"copy and edit": EDIT, "correct": CORRECT, "quote": QUOTE, "story": STORY, "advice": ADVICE}
    for model in (SMALL, LARGE):
        llm = vs.LLMPipeline(model)
        for task, prompt in tasks.items():
            title = f"Prompt lookup, {model.split('-')[1]}, {task}"
            compare(title, arguments.rounds, call(llm, prompt, prompt_lookup=False), call(llm, prompt))


def draft(arguments):
    plain, drafted = vs.LLMPipeline(LARGE, prompt_lookup=False), vs.LLMPipeline(LARGE, draft_model=SMALL)
    for task, prompt, options in (("copy and edit", EDIT, {}), ("story", STORY, {}), ("noise", STORY, UNGUESSABLE)):
        calls = (call(llm, prompt, **options) for llm in (plain, drafted))
        compare(f"135M drafting for 360M, {task}", arguments.rounds, *calls)


def dola(arguments):
    for weights in ("int8", "f32"):
        llm = vs.LLMPipeline(SMALL, weights=weights, prompt_lookup=False)
        options = {"max_new_tokens": 48, "min_new_tokens": 48}
        contrasted = call(llm, STORY, dola_layers="high", repetition_penalty=1.2, **options)
        compare(f"DoLa at {weights}", arguments.rounds, call(llm, STORY, **options), contrasted)
    if arguments.transformers_python is None:
        print("For the speed of transformers, give --transformers-python.", file=sys.stderr)
        return
    tokenizer = llm.get_tokenizer()
    ids = tokenizer.encode(tokenizer.apply_chat_template([{"role": "user", "content": STORY}]), False)
    command = [
        arguments.transformers_python,
        "-c",
        TRANSFORMERS_DOLA,
        SMALL,
        *map(str, [llm.describe()["threads"], *ids]),
    ]
    version, speed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    print(f"DoLa in transformers {version} at f32: {float(speed):.1f} tokens/s")


def main():
    parts = {part.__name__: part for part in (sampling, lookup, draft, dola)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--transformers-python", help="a Python that has torch and transformers 4.55.4")
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments)


if __name__ == "__main__":
    main()
