"""A cumulative sum that forgets, as a torch operator."""

import torch

from . import _C  # noqa: F401

leaky_cumsum = torch.ops.leaky_cumsum.leaky_cumsum


@torch.library.register_fake("leaky_cumsum::leaky_cumsum")
def _shape(x: torch.Tensor, decay: float) -> torch.Tensor:
    """What torch.compile and torch.export trace in place of the kernel."""
    return x.new_empty(x.shape)
