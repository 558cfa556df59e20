import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from .. import Chat, GenerationResult
from ._options import RuntimeOptions, option_groups
from ._report import FAILED, report_error
from ._streams import check_utf8
from ._text import DecodingOptions, ModelChoice, Stats, System, print_stats

_HELP = "Ctrl-C stops a reply, /clear starts again, /exit or Ctrl-D leaves."


@option_groups
def chat(
    choice: ModelChoice,
    decoding: DecodingOptions,
    runtime: RuntimeOptions,
    system: System = None,
    stats: Stats = False,
) -> None:
    """Chat with a model, a line for each turn. Ctrl-C stops the reply, not the program."""
    options, pictures = decoding.keywords(), choice.read_pictures()
    any_failed = False
    with choice.load(runtime) as pipeline:
        conversation = pipeline.chat(system)
        for line in _lines():
            if line == "/exit":
                break
            if line == "/clear":
                conversation = pipeline.chat(system)
                continue
            try:
                check_utf8(line, "standard input")
                is_first = all(message["role"] == "system" for message in conversation.history)
                result = _reply(conversation, line, options | pictures if is_first else options)
            except ValueError as error:  # such as a history that has outgrown the context
                report_error(str(error))
                any_failed = True
                continue
            if stats:
                print_stats(result)
    if any_failed:
        sys.exit(FAILED)


def _lines() -> Iterator[str]:
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    if interactive:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  (importing it gives `input` line editing and history)
        print(_HELP, file=sys.stderr)
    with contextlib.suppress(EOFError):
        while True:
            if line := input("\n> " if interactive else "").strip():
                yield line


def _reply(conversation: Chat, line: str, options: dict[str, Any]) -> GenerationResult:
    stream = conversation.stream(line, **options)
    stream.stop_on_interrupt = True  # the turn stays in the history, as far as it was printed
    try:
        for piece in stream:
            print(piece, end="", flush=True)
    except KeyboardInterrupt:
        stream.stop()
    print(flush=True)
    return stream.result()
