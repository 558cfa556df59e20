import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import GenerationFinishReason
from ._options import RuntimeOptions, option_groups
from ._report import report_warning, usage_errors
from ._streams import check_utf8
from ._text import DecodingOptions, ModelChoice, Stats, System, print_stats


@option_groups
def generate(
    prompt: Annotated[str, typer.Argument(help="The prompt, or - to read it from standard input.")],
    choice: ModelChoice,
    decoding: DecodingOptions,
    runtime: RuntimeOptions,
    system: System = None,
    raw: Annotated[bool, typer.Option("--raw", help="Continue the prompt as it is, with no chat template.")] = False,
    replies: Annotated[int, typer.Option("--num-return-sequences", "-n", help="How many replies to print.", min=1)] = 1,
    json_schema: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Hold the reply to this JSON schema.", exists=True, dir_okay=False),
    ] = None,
    regex: Annotated[str | None, typer.Option(metavar="PATTERN", help="Hold the reply to this pattern.")] = None,
    stats: Stats = False,
) -> None:
    """Answer a prompt, printing the reply as it is made."""
    schema = None if json_schema is None else _read_schema(json_schema)
    options = decoding.keywords(
        apply_chat_template=not raw, num_return_sequences=replies, json_schema=schema, regex=regex
    )
    text = check_utf8(sys.stdin.read(), "standard input") if prompt == "-" else check_utf8(prompt, "the prompt")
    with usage_errors():
        if not text:
            raise ValueError("the prompt is empty")
        if raw and system is not None:
            raise ValueError("--system needs the chat template, which --raw turns off")
    request = text if system is None else [{"role": "system", "content": system}, {"role": "user", "content": text}]

    options |= choice.read_pictures()
    with choice.load(runtime) as pipeline:
        if replies > 1:
            result = pipeline.generate(request, **options)
            print(*result.texts, sep="\n\n")
        else:
            stream = pipeline.stream(request, **options)
            for piece in stream:
                print(piece, end="", flush=True)
            print()
            result = stream.result()
    if (schema, regex) != (None, None) and any(
        o.finish_reason is GenerationFinishReason.LENGTH for o in result.sequences
    ):
        report_warning("the reply was cut short before it was whole: raise --max-new-tokens")
    if stats:
        print_stats(result)


def _read_schema(file: Path) -> object:
    try:
        return json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"{file} is not JSON: {error}", param_hint="--json-schema") from None
