"""What `generate` and `chat` share: the decoding options, and loading the right pipeline."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import GenerationConfig, GenerationResult, LLMPipeline, VLMPipeline
from .._text.llm import ChatPipeline
from .._text.vlm import sees_pictures
from ._options import DEFAULT_TEXT_MODEL, DEFAULT_VISION_MODEL, Adapter, RuntimeOptions
from ._report import usage_errors

System = Annotated[str | None, typer.Option(help="The system prompt.")]
Stats = Annotated[bool, typer.Option("--stats", help="Print the speed to standard error.")]


def _option(panel: str, help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **settings)


_LENGTH, _SAMPLING, _SEARCH, _PICTURES = "Length", "Sampling", "Search and drafting", "Pictures"


@dataclasses.dataclass
class DecodingOptions:
    """Named as in `GenerationConfig`. None leaves the model's own setting."""

    max_new_tokens: Annotated[int | None, _option(_LENGTH, "Default: the room that is left.")] = None
    min_new_tokens: Annotated[int | None, _option(_LENGTH, "Do not end before this many.")] = None
    ignore_eos: Annotated[bool | None, _option(_LENGTH, "Go on past the end token.", "--ignore-eos")] = None
    stop_strings: Annotated[list[str] | None, _option(_LENGTH, "End at this text. Repeatable.", "--stop")] = None

    do_sample: Annotated[
        bool | None, _option(_SAMPLING, "The next four options imply --sample.", "--sample/--greedy")
    ] = None
    temperature: Annotated[float | None, _option(_SAMPLING, "0 is greedy.")] = None
    top_k: Annotated[int | None, _option(_SAMPLING, "Keep this many tokens.")] = None
    top_p: Annotated[float | None, _option(_SAMPLING, "Keep this much of the probability.")] = None
    min_p: Annotated[float | None, _option(_SAMPLING, "Keep tokens this likely, relative to the best.")] = None
    rng_seed: Annotated[int | None, _option(_SAMPLING, "Makes sampling repeatable.", "--seed", "--rng-seed")] = None
    repetition_penalty: Annotated[float | None, _option(_SAMPLING, "Above 1 discourages repeats.")] = None
    presence_penalty: Annotated[float | None, _option(_SAMPLING, "Subtracted once for a used token.")] = None
    frequency_penalty: Annotated[float | None, _option(_SAMPLING, "Subtracted for each use of a token.")] = None
    no_repeat_ngram_size: Annotated[int | None, _option(_SAMPLING, "No run this long comes twice.")] = None
    logit_bias: Annotated[
        list[str] | None, _option(_SAMPLING, "Added to a token's logit. Repeatable.", metavar="ID=BIAS")
    ] = None

    num_beams: Annotated[int | None, _option(_SEARCH, "Beam search.")] = None
    length_penalty: Annotated[float | None, _option(_SEARCH, "Above 0 favours long beams.")] = None
    prompt_lookup: Annotated[
        bool | None, _option(_SEARCH, "Draft from the prompt.", "--prompt-lookup/--no-prompt-lookup")
    ] = None
    max_ngram_size: Annotated[int | None, _option(_SEARCH, "The longest match that prompt lookup seeks.")] = None
    num_assistant_tokens: Annotated[int | None, _option(_SEARCH, "The longest draft.")] = None
    dola_layers: Annotated[str | None, _option(_SEARCH, "DoLa: low, high, or layers as in 2,4,6.")] = None
    dola_relative_top: Annotated[float | None, _option(_SEARCH, "DoLa's plausibility threshold.")] = None

    thinking: Annotated[
        bool | None, typer.Option("--thinking/--no-thinking", help="For a model that can reason before it answers.")
    ] = None

    def keywords(self, **more: Any) -> dict[str, Any]:
        """For `generate` and `stream`. A bad value is a usage error, raised before any model is loaded."""
        given = dataclasses.asdict(self) | more
        options = {name: value for name, value in given.items() if value is not None and value != []}
        if options.keys() & {"temperature", "top_k", "top_p", "min_p"}:
            options.setdefault("do_sample", True)
        elif options.get("num_beams", 1) > 1:
            options.setdefault("do_sample", False)
        if "thinking" in options:
            options["chat_template_kwargs"] = {"enable_thinking": options.pop("thinking")}
        with usage_errors():
            if self.logit_bias:
                options["logit_bias"] = dict(map(_parse_bias, self.logit_bias))
            if self.dola_layers is not None:
                options["dola_layers"] = _parse_layers(self.dola_layers)
            # Whether several sequences can differ depends on the model's own `do_sample`.
            GenerationConfig(**options | {"num_return_sequences": 1}).validate()
        return options


def _parse_bias(entry: str) -> tuple[int, float]:
    token, _, bias = entry.partition("=")
    try:
        return int(token), float(bias)
    except ValueError:
        raise ValueError(f"--logit-bias takes a token id and a number, as in 42=-1.5, not {entry!r}") from None


def _parse_layers(layers: str) -> str | list[int]:
    numbers = layers.replace(",", " ").split()
    return [int(number) for number in numbers] if all(map(str.isdecimal, numbers)) else layers


@dataclasses.dataclass
class ModelChoice:
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            help="A Hugging Face id or a folder.",
            show_default=f"{DEFAULT_TEXT_MODEL}, or with --image {DEFAULT_VISION_MODEL}",
        ),
    ] = None
    adapter: Adapter = None
    draft_model: Annotated[str | None, _option(_SEARCH, "A smaller model that drafts tokens.")] = None
    images: Annotated[list[Path] | None, _option(_PICTURES, "A picture to talk about. Repeatable.", "--image")] = None
    longest_edge: Annotated[
        int | None, _option(_PICTURES, "Scale pictures to this size. 512 is the fastest.", min=1, max=4096)
    ] = None

    def read_pictures(self) -> dict[str, Any]:
        """As a keyword for `generate`. Reading them first reports a bad file before any download."""
        if not self.images:
            return {}
        from .._text.image import read_image

        return {"images": [read_image(path) for path in self.images]}

    def load(self, runtime: RuntimeOptions) -> ChatPipeline:
        default = DEFAULT_VISION_MODEL if self.images else DEFAULT_TEXT_MODEL
        model = default if self.model is None else self.model
        if not self.images and not sees_pictures(model, runtime.revision):
            return LLMPipeline(model, draft_model=self.draft_model, adapter=self.adapter, **runtime.keywords())
        with usage_errors():
            if self.draft_model is not None:
                raise ValueError("--draft-model does not work with a model that sees pictures; --prompt-lookup does")
        return VLMPipeline(model, longest_edge=self.longest_edge, adapter=self.adapter, **runtime.keywords())


def print_stats(result: GenerationResult) -> None:
    metrics = result.perf_metrics
    line = f"{metrics.num_input_tokens} tokens in, {metrics.num_generated_tokens} out"
    line += f"; the first after {metrics.ttft:.0f} ms, then {metrics.throughput:.1f} a second"
    if metrics.num_draft_tokens:
        line += f"; {metrics.acceptance_rate:.0%} of drafted tokens accepted"
    typer.echo(line, err=True)
