import torch

from lastword.training.lazy_adam import LazyAdamW


def test_used_rows_move_as_under_adamw_and_the_others_stay():
    torch.manual_seed(0)
    start, rows = torch.randn(6, 3), torch.tensor([4, 1, 4])
    ends = []
    for sparse in (True, False):
        table, scale = torch.nn.Parameter(start.clone()), torch.nn.Parameter(torch.ones(3))
        optimizer = LazyAdamW([table, scale], lr=0.1, weight_decay=0.1, fused=True)
        for _ in range(5):
            optimizer.zero_grad()
            vectors = torch.nn.functional.embedding(rows, table, sparse=sparse)
            (vectors * scale - 1).square().sum().backward()
            optimizer.step()
        ends.append(table.detach())
    torch.testing.assert_close(ends[0][rows], ends[1][rows])
    assert torch.equal(ends[0][[0, 2, 3, 5]], start[[0, 2, 3, 5]])
