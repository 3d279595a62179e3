# /// script
# dependencies = ["torch", "sympy"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "regression", "dynamic"]
# link = "https://github.com/pytorch/pytorch/issues/133235"
# ///
"""A symbolic float that cancels to zero can be guarded.

With sympy 1.13.2 or later, torch 2.5 and 2.6 trip their own check with `0 != 0.0`. Their exact pin
on sympy 1.13.1 keeps that out, and a relaxed pin lets it in.
"""

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import guard_float


def shift_by_nothing(x: torch.Tensor) -> torch.Tensor:
    n = x.shape[0]
    return x + guard_float(torch.sym_float(n) - torch.sym_float(n))


x = torch.arange(5.0)
traced = make_fx(shift_by_nothing, tracing_mode="symbolic")(x)
torch.testing.assert_close(traced(x), x)
