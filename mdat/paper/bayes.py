"""The linear teacher of `--semi-supervised`: logistic regression with naive Bayes's weights.

After Wang and Manning (2012). It reads the network's own inputs, and errs on other rows.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdat.data import Split
from mdat.rows import Rows

OWN = 2.0  # how many more times a domain counts its own rows, in its features' weights
STRENGTH = 5.0  # the inverse of the penalty on the regression's weights


class Regression(nn.Module):
    """Fitted on the CPU. A feature's weight is the range of its log probability over classes."""

    def __init__(self, train: Mapping[str, Split], classes: int) -> None:
        super().__init__()
        features = torch.cat([_entries(split.rows)[1] for split in train.values()])
        seen, times = features.unique(return_counts=True)
        self.known = torch.cat([seen[times > 1], torch.tensor([torch.iinfo(torch.long).max])])
        present = {domain: self._present(split.rows) for domain, split in train.items()}
        self.counts = {
            domain: present[domain].T @ F.one_hot(split.labels, classes).float()
            for domain, split in train.items()
        }
        inputs = torch.cat([self._weighted(present.pop(domain), domain) for domain in train])
        inputs, flipped = inputs.coalesce(), inputs.T.coalesce()
        targets = F.one_hot(torch.cat([split.labels for split in train.values()]), classes)
        self.weight = nn.Parameter(torch.zeros(len(self.known), classes), requires_grad=False)

        def loss() -> Tensor:
            logs = (inputs @ self.weight).log_softmax(1)
            self.weight.grad = flipped @ (logs.exp() - targets) + 2 * self.weight / STRENGTH
            return self.weight.square().sum() / STRENGTH - (logs * targets).sum()

        search = "strong_wolfe"
        torch.optim.LBFGS([self.weight], 1, 40, history_size=5, line_search_fn=search).step(loss)

    def predict(self, rows: Rows, domain: str) -> Tensor:
        return (self._weighted(self._present(rows), domain) @ self.weight).softmax(1)

    def _weighted(self, present: Tensor, domain: str) -> Tensor:
        """In place: the ones become the domain's weights, and each row has unit length."""
        counts = sum(self.counts.values(), torch.ones(1)) + OWN * self.counts.get(domain, 0)
        logs = (counts / counts.sum(0)).log()
        owners, columns = present.indices()
        values = (logs.amax(1) - logs.amin(1))[columns]
        lengths = torch.zeros(len(present)).index_add(0, owners, values.square()).sqrt()
        present.values().copy_(values / lengths[owners].clamp(min=1e-12))
        return present

    def _present(self, rows: Rows) -> Tensor:
        """A sparse (rows, known features) matrix of ones."""
        owners, features = _entries(rows)
        columns = torch.searchsorted(self.known, features)
        index = torch.stack([owners, columns])[:, self.known[columns] == features]
        shape, ones = (len(rows), len(self.known)), torch.ones(index.shape[1])
        counts = torch.sparse_coo_tensor(index, ones, shape, check_invariants=False)
        return counts.coalesce().sign()


def _entries(rows: Rows) -> tuple[Tensor, Tensor]:
    """Each feature's row, and its id. Text has a feature for each word and each pair of words."""
    owners, ids = torch.from_numpy(rows.owners), rows.ids.cpu()
    if rows.counts is not None:
        return owners, ids
    within, pairs = owners[1:] == owners[:-1], (ids[:-1] + 1 << 32) + ids[1:]
    return torch.cat([owners, owners[1:][within]]), torch.cat([ids, pairs[within]])
