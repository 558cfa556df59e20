from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(eq=False)
class Tensor:
    """Stands in for `openvino.Tensor`, because importing that package sends telemetry."""

    data: NDArray[Any]

    @property
    def shape(self) -> list[int]:
        return list(self.data.shape)

    @property
    def size(self) -> int:
        return self.data.size

    def get_shape(self) -> list[int]:
        return self.shape

    def get_size(self) -> int:
        return self.size


def is_tensor(value: object) -> bool:
    """Ours or OpenVINO's."""
    return isinstance(getattr(value, "data", None), np.ndarray)
