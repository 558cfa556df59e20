import sys
from typing import Annotated

import typer

from ._options import RuntimeOptions, option_groups
from ._report import usage_errors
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
    stats: Stats = False,
) -> None:
    """Answer a prompt, printing the reply as it is made."""
    options = decoding.keywords(apply_chat_template=not raw, num_return_sequences=replies)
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
    if stats:
        print_stats(result)
