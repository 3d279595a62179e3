"""Guarding a symbolic float that cancels to zero trips torch's `0 != 0.0` check
with some sympy releases (pytorch#133235)."""

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import guard_float


def shift_by_nothing(x):
    n = x.shape[0]
    return x + guard_float(torch.sym_float(n) - torch.sym_float(n))


x = torch.arange(5.0)
traced = make_fx(shift_by_nothing, tracing_mode="symbolic")(x)
torch.testing.assert_close(traced(x), x)
