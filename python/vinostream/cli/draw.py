import contextlib
import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from .._image.pipeline import ImageGenerationConfig, Text2ImagePipeline
from .._image.results import format_of
from ._options import RuntimeOptions, option_groups
from ._report import INTERRUPTED, usage_errors
from ._streams import check_utf8

_SIZE_HELP = "In pixels. Default: the model's own."


@option_groups
def draw(
    prompt: Annotated[str, typer.Argument(help="What to draw, or - to read it from standard input.")],
    model: Annotated[str, typer.Option("--model", "-m", help="A diffusers id or folder.", show_default=False)],
    runtime: RuntimeOptions,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file, whose suffix gives the format.")] = Path(
        "out.png"
    ),
    width: Annotated[int | None, typer.Option(help=_SIZE_HELP, min=1)] = None,
    height: Annotated[int | None, typer.Option(help=_SIZE_HELP, min=1)] = None,
    steps: Annotated[int, typer.Option("--steps", "--num-inference-steps", help="Denoising steps.", min=1)] = 20,
    guidance_scale: Annotated[float, typer.Option(help="How closely to follow the prompt. 1 is no guidance.")] = 4.5,
    negative_prompt: Annotated[str, typer.Option(help="What to lead away from.")] = "",
    count: Annotated[int, typer.Option("--num-images-per-prompt", "-n", help="How many pictures.", min=1)] = 1,
    seed: Annotated[int, typer.Option("--seed", "--rng-seed", help="Another seed gives another picture.", min=0)] = 0,
) -> None:
    """Draw a picture. Ctrl-C saves it as far as it has come."""
    text = check_utf8(sys.stdin.read(), "standard input") if prompt == "-" else check_utf8(prompt, "the prompt")
    with usage_errors():
        if not text.strip():
            raise ValueError("the prompt is empty")
        format_of(output)
        config = ImageGenerationConfig(
            width=width,
            height=height,
            num_inference_steps=steps,
            guidance_scale=guidance_scale,
            negative_prompt=check_utf8(negative_prompt, "the negative prompt"),
            num_images_per_prompt=count,
            rng_seed=seed,
        )
        config.validate()
    _check_writable(output)

    with Text2ImagePipeline(model, **runtime.keywords()) as pipeline:
        with usage_errors():
            stream = pipeline.stream(text, config)
        stream.stop_on_interrupt = True
        done, interrupted = 0, False
        try:
            with _progress(steps) as show:
                for item in stream:
                    show(done := item.step)
        except KeyboardInterrupt:
            if not done:
                raise
            stream.stop()
            interrupted = True
            print("Saving the picture so far. Ctrl-C again drops it.", file=sys.stderr, flush=True)
        result = stream.result()
        print(*result.save(output), sep="\n")
    if interrupted:
        print(f"It was stopped after step {result.steps} of {steps}.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED)


def _check_writable(path: Path) -> None:
    """Before the minutes of drawing, not after."""
    existing = next(each for each in path.absolute().parents if each.exists())
    for problem, found in [
        (errno.EISDIR, path.is_dir()),
        (errno.ENOTDIR, not existing.is_dir()),
        (errno.EACCES, not os.access(existing, os.W_OK)),
    ]:
        if found:
            raise OSError(problem, os.strerror(problem), str(path))


@contextlib.contextmanager
def _progress(steps: int) -> Iterator[Callable[[int], None]]:
    """On standard error: a bar on a terminal, and otherwise a line for each step."""
    times = [time.monotonic()]

    def describe(done: int) -> str:
        times.append(time.monotonic())
        first = min(done - 1, 1)  # the first step also reads the prompt
        seconds = (times[-1] - times[first]) / (done - first) * (steps - done)
        return f"step {done}/{steps}, " + (f"{timedelta(seconds=round(seconds))} left" if done < steps else "decoding")

    if not sys.stderr.isatty():
        yield lambda done: print(describe(done), file=sys.stderr, flush=True)
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress

    with Progress(BarColumn(30), "{task.description}", console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading the prompt", total=steps)
        yield lambda done: bar.update(task, completed=done, description=describe(done))
