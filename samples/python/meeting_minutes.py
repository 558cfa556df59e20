"""Writes the minutes of a recorded meeting: who spoke, a summary, and action items, as JSON."""

import argparse
import json
from collections.abc import Iterable, Iterator
from typing import Any

import vinostream as vs

NOTE_TOKENS, INSTRUCTION_TOKENS = 200, 150
SUMMARY = "Summarise this part of a meeting in a few sentences. Say who said what."
ACTIONS = "List the tasks that somebody takes on in this part of a meeting, as JSON. The list may be empty."


def parts(llm: vs.LLMPipeline, lines: Iterable[str], room: int) -> Iterator[str]:
    """Whole lines, up to `room` tokens at a time."""
    part, size = "", 0
    for line in lines:
        tokens = len(llm.get_tokenizer().encode(f"{line}\n", False))
        if part and size + tokens > room:
            yield part
            part, size = "", 0
        part, size = f"{part}{line}\n", size + tokens
    yield part


def ask(llm: vs.LLMPipeline, task: str, text: str, **options: Any) -> vs.GenerationResult:
    messages = [{"role": "system", "content": task}, {"role": "user", "content": text}]
    return llm.generate(messages, do_sample=False, **options)


def summary(llm: vs.LLMPipeline, lines: list[str], room: int) -> str:
    """What is too long for one prompt is summarised in parts, and then those summaries are."""
    notes = [ask(llm, SUMMARY, part, max_new_tokens=NOTE_TOKENS).text.strip() for part in parts(llm, lines, room)]
    return notes[0] if len(notes) == 1 else summary(llm, notes, room)


def action_items(llm: vs.LLMPipeline, lines: list[str], speakers: list[str], room: int) -> list[Any]:
    """The schema bounds the reply, so it is always whole, and its owners are people who spoke."""
    fields = {"owner": {"enum": speakers}, "task": {"type": "string", "maxLength": 80}}
    item = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    schema, items = {"type": "array", "items": item, "maxItems": 4}, []
    for part in parts(llm, lines, room):
        items += [each for each in ask(llm, ACTIONS, part, json_schema=schema).parsed if each not in items]
    return items


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording")
    parser.add_argument("--speaker", nargs=2, action="append", default=[], metavar=("NAME", "FILE"))
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a larger one does better")
    parser.add_argument("--asr")
    parser.add_argument("--speaker-model")
    parser.add_argument("--part-tokens", type=int, default=2000, help="of the transcript in one prompt")
    arguments = parser.parse_args()

    with vs.ASRPipeline(arguments.asr, speaker_model=arguments.speaker_model) as asr:
        transcript = asr.generate(arguments.recording, diarize=True, known_speakers=dict(arguments.speaker))
    if not transcript.segments:
        parser.exit(1, "nobody speaks in this recording\n")
    transcript.rename_speakers({label: f"Speaker {label}" for label in transcript.speakers if label.isdecimal()})
    lines, llm = transcript.render("txt").splitlines(), vs.LLMPipeline(arguments.llm)
    room = min(arguments.part_tokens, llm.describe()["context_length"] // 2 - INSTRUCTION_TOKENS)
    room = max(room, 3 * NOTE_TOKENS)  # so that each round of summaries leaves fewer
    minutes = {
        "speakers": transcript.speakers,
        "summary": summary(llm, lines, room),
        "action_items": action_items(llm, lines, transcript.speakers, room),
    }
    print(json.dumps(minutes, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    main()
