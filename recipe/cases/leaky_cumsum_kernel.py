# /// script
# dependencies = ["torch", "torch-leaky-cumsum"]
# ///
"""The C++ kernel gives the numbers of its definition, and its errors arrive as exceptions."""

import torch
from leaky_cumsum import leaky_cumsum

x = torch.randn(3, 20, dtype=torch.float64)
expected = x.clone()
for step in range(1, 20):
    expected[:, step] += 0.9 * expected[:, step - 1]
torch.testing.assert_close(leaky_cumsum(x, 0.9), expected)

# An exception carries a C++ string across libraries, which is where a wrong ABI shows.
try:
    leaky_cumsum(torch.tensor(1.0), 0.9)
except RuntimeError as error:
    assert "at least one dimension" in str(error), error
else:
    raise AssertionError("a scalar was accepted")
