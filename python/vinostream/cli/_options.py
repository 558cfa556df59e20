"""Options that several commands share. Each group is a dataclass, which `option_groups` spreads into a signature."""

import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

DEFAULT_TEXT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
REVISION_HELP = "The model's branch, tag or commit on the Hugging Face Hub."

Adapter = Annotated[
    str | None, typer.Option(metavar="LORA", help="The id or folder of a LoRA to merge into the model.")
]


def option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass as a parameter. Typer sees the fields, and the command gets the instance."""
    parameters = inspect.signature(command, eval_str=True).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in parameters if dataclasses.is_dataclass(p.annotation)}

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
        command(**values)

    spread = [p for p in parameters if p.name not in groups]
    spread += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]
    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in spread])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in spread}
    return run


def device_of(option: str | None) -> int | str | None:
    """A sound device's number, or part of its name."""
    return int(option) if option and option.isdecimal() else option


class Weights(str, enum.Enum):
    int8 = "int8"
    int4 = "int4"
    f32 = "f32"


class Kernels(str, enum.Enum):
    auto = "auto"
    openvino = "openvino"


def _runtime(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Runtime", **settings)


@dataclasses.dataclass
class RuntimeOptions:
    weights: Annotated[Weights, _runtime("Precision of the weights.")] = Weights.int8
    kernels: Annotated[Kernels, _runtime("Our own kernels, or OpenVINO's stock ops.")] = Kernels.auto
    device: Annotated[str, _runtime("The OpenVINO device for graphs of stock ops.")] = "CPU"
    threads: Annotated[int | None, _runtime("Default: the cores that this process may use.", min=1)] = None
    revision: Annotated[str | None, _runtime(REVISION_HELP)] = None

    def keywords(self) -> dict[str, Any]:
        """For the constructor of a pipeline."""
        return dataclasses.asdict(self) | {"weights": self.weights.value, "kernels": self.kernels.value}
