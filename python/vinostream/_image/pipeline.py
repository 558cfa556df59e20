"""Text to image with a diffusion model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import _core
from .._hub import ModelName, resolve_model
from .._options import Options, warn
from .._streaming.items import ItemPipeline
from .._streaming.pipeline import Prepared
from .._text.config import core_options
from .results import DenoisingStep, ImageResult

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(init=False)
class ImageGenerationConfig(Options):
    """How a picture is drawn."""

    width: int | None = None
    """In pixels. By default that of `latents`, or else the size that the model was trained at."""
    height: int | None = None
    num_inference_steps: int = 20
    guidance_scale: float = 4.5
    """Classifier-free guidance. At 1 or less there is none, and a step takes half the time."""
    negative_prompt: str | None = ""
    """What the guidance leads away from."""
    num_images_per_prompt: int = 1
    rng_seed: int = 0
    """The same seed gives the same pictures."""
    latents: ArrayLike | None = None
    """The starting noise, in place of the seed's: `[pictures, channels, height, width]`, or that of one picture."""
    max_sequence_length: int | None = None
    """The tokens at which a prompt is cut. By default as many as the model was trained on."""

    def validate(self) -> None:
        self._to_core().validate()

    def _to_core(self) -> _core.ImageGenerationConfig:
        fields = vars(self) | {"negative_prompt": "" if self.negative_prompt is None else self.negative_prompt}
        if self.latents is not None:
            import numpy as np

            try:
                values = np.asarray(self.latents, np.float32)
            except (TypeError, ValueError) as error:
                raise ValueError(f"latents must be an array of numbers: {error}") from None
            fields["latents"] = ((1, *values.shape) if values.ndim == 3 else values.shape), values.tobytes()
        return _core.ImageGenerationConfig(fields)


class Text2ImagePipeline(ItemPipeline[str, ImageGenerationConfig, ImageResult, DenoisingStep]):
    """Draws pictures with PixArt-alpha or PixArt-Sigma, given as a diffusers id or folder."""

    _core: _core.Text2ImagePipeline

    def __init__(
        self,
        model: ModelName,
        device: str = "CPU",
        *,
        weights: str = "int8",
        kernels: str = "auto",
        threads: int | None = None,
        revision: str | None = None,
        adapter: ModelName | None = None,
    ) -> None:
        options, _ = core_options(device, weights, kernels, threads, None, adapter)
        super().__init__(_core.Text2ImagePipeline(resolve_model(model, revision), options), ImageGenerationConfig())

    def _is_batch(self, input: Any) -> bool:
        return isinstance(input, list | tuple)

    def _resolve_config(self, config: object, options: Mapping[str, Any]) -> ImageGenerationConfig:
        resolved = super()._resolve_config(config, options)
        self._core.check("", resolved._to_core())
        return resolved

    def _prepare(self, input: str, config: ImageGenerationConfig, **input_options: Any) -> Prepared:
        if not isinstance(input, str):
            raise TypeError(f"the prompt must be a str, not {type(input).__name__}")
        prompt, core_config = input.encode(), config._to_core()
        for warning in self._core.check(prompt, core_config):
            warn(warning)
        return Prepared(prompt, core_config, ImageResult._from_core, lambda item: item and self._convert_item(item))

    def _convert_item(self, item: Any) -> DenoisingStep:
        return DenoisingStep(item.step, item.steps, item, self)
