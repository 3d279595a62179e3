# /// script
# dependencies = ["setuptools", "torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "training"]
# ///
"""A backward pass under `torch.compile` gives the gradients of eager mode.

The backward graph is compiled apart from the forward one, and no inference route runs it.
"""

import copy

import torch
from torch import nn
from torch._dynamo.utils import counters

torch.manual_seed(0)
eager = nn.Sequential(nn.Linear(8, 16), nn.LayerNorm(16), nn.GELU(), nn.Linear(16, 3))
twin = copy.deepcopy(eager)
x, labels = torch.randn(6, 8), torch.randint(0, 3, (6,))

for network in (eager, torch.compile(twin, fullgraph=True)):
    nn.functional.cross_entropy(network(x), labels).backward()

assert counters["stats"]["unique_graphs"] > 0, "nothing was compiled"
torch.testing.assert_close(
    {name: weight.grad for name, weight in twin.named_parameters()},
    {name: weight.grad for name, weight in eager.named_parameters()},
    rtol=1e-4,
    atol=1e-5,
)
