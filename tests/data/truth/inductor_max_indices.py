"""Inductor on CPU silently returns wrong indices for a row-wise max over the sum of a
transposed and a contiguous 8x8 matrix (pytorch#178964)."""

import torch


def best_column(scores, bonus):
    return torch.max(scores + bonus, dim=1)


torch.manual_seed(7)
scores, bonus = torch.rand(8, 8).t(), torch.rand(8, 8)
want = best_column(scores, bonus)
got = torch.compile(best_column)(scores, bonus)
torch.testing.assert_close(got[0], want[0])
assert torch.equal(got[1], want[1]), f"indices {got[1].tolist()}, eager gives {want[1].tolist()}"
