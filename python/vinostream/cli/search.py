import dataclasses
import json
import sys
from typing import Annotated

import typer

from .. import TextEmbeddingPipeline, TextRerankPipeline, Transcript
from .._retrieval.search import ENGLISH_MODEL, MULTILINGUAL_MODEL, Passage, best_passages, default_model, passages_of
from .._transcript.lines import plain
from ._options import RuntimeOptions, option_groups
from ._recordings import STDIN, find_transcripts
from ._report import Failures, report_warning


@option_groups
def search(
    query: Annotated[str, typer.Argument(help="What to look for, in any words.", show_default=False)],
    inputs: Annotated[
        list[str], typer.Argument(metavar="TRANSCRIPTS...", help="Saved transcripts, folders, or - for standard input.")
    ],
    runtime: RuntimeOptions,
    count: Annotated[int, typer.Option("--count", "-n", help="How many passages to print.", min=1)] = 5,
    model: Annotated[
        str | None,
        typer.Option(
            "--model", "-m", help="An embedding model.", show_default=f"{ENGLISH_MODEL}, or {MULTILINGUAL_MODEL}"
        ),
    ] = None,
    reranker: Annotated[str | None, typer.Option(metavar="MODEL", help="A cross-encoder that orders the best.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One object a line, with its score.")] = False,
) -> None:
    """Find passages of saved transcripts by their meaning. It prints the file, the time, the speaker and the text."""
    if not query.strip():
        raise typer.BadParameter("it is empty", param_hint="QUERY")
    failures, transcripts = Failures(), {}
    for found in find_transcripts(inputs, failures.report):
        try:
            transcripts[str(found.source)] = Transcript.load(
                sys.stdin.buffer if found.source == STDIN else found.source
            )
        except (ValueError, OSError) as error:
            failures.report(error)
    if passages := [passage for name, each in transcripts.items() for passage in passages_of(name, each.segments)]:
        embedder = TextEmbeddingPipeline(default_model(transcripts) if model is None else model, **runtime.keywords())
        options = dataclasses.replace(runtime, revision=None).keywords()
        judge = None if reranker is None else TextRerankPipeline(reranker, **options)
        for passage, score in best_passages(query, passages, count, embedder, judge):
            print(json.dumps(dataclasses.asdict(passage) | {"score": score}) if as_json else _line(passage))
    elif transcripts:
        report_warning("the transcripts have no text")
    failures.exit_if_any()


def _line(passage: Passage) -> str:
    minutes, seconds = divmod(int(passage.start), 60)
    speaker = f"Speaker {passage.speaker}" if (passage.speaker or "").isdecimal() else passage.speaker or "-"
    fields = passage.source, f"{minutes // 60}:{minutes % 60:02}:{seconds:02}", speaker, passage.text
    return "\t".join(map(plain, fields))
