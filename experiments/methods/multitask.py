"""MT-CNN and MT-DNN, as Liu et al. (2017, section 5.2) define them for FDU-MTL.

`supervised.train` fits them. docs/comparing.md says what is assumed.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdat.fast.layers import embed
from mdat.models import CNN, PREDICT_ROWS, Classifier
from mdat.paper.run import Run
from mdat.paper.settings import CNNSettings
from mdat.rows import BLANK, Rows, upload

INITIAL = 0.1  # the paper's bound on the initial weights (section 5.3)
# Our choices.
SETTINGS = {"learning_rate": 1e-3}
OWN_DIMENSION = 10  # MT-CNN: the values that each domain adds to a word's shared vector
HIDDEN = 300  # MT-DNN: the width of the shared layer


class MultiTask(nn.Module):
    """One table of word vectors, a subclass's `features`, and a `head()` for each domain."""

    def __init__(self, run: Run[CNNSettings], head: Callable[[], nn.Module]) -> None:
        super().__init__()
        dataset, self.domains = run.dataset, list(run.dataset.train)
        self.vectors = nn.Parameter(run.settings.vectors(dataset.corpus(), dataset.vocabulary))
        self.heads = nn.ModuleList(head() for _ in self.domains)

    def initialise(self) -> None:
        """Draw every weight but the word vectors."""
        for layers in self.children():
            for parameter in layers.parameters():
                nn.init.uniform_(parameter, -INITIAL, INITIAL)

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        raise NotImplementedError

    def own(self, modules: nn.ModuleList, domains: Iterable[str]) -> list:
        """These domains' modules, of a list that has one for every domain."""
        return [modules[self.domains.index(domain)] for domain in domains]

    def classify(self, features: Tensor, sizes: Mapping[str, int]) -> Tensor:
        pairs = zip(self.own(self.heads, sizes), features.split([*sizes.values()]), strict=True)
        return torch.cat([head(part) for head, part in pairs])

    def forward(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        return self.classify(self.features(rows, sizes), sizes)

    @torch.no_grad()
    def predict(self, rows: Rows, domain: str) -> Tensor:
        self.eval()
        starts, device = range(0, len(rows), PREDICT_ROWS), self.vectors.device
        parts = (rows.span(start, start + PREDICT_ROWS).to(device) for start in starts)
        return torch.cat([self(part, {domain: len(part)}) for part in parts]).softmax(1)


class MTCNN(MultiTask):
    """A CNN for each domain. The domains share only a part of each word's vector."""

    def __init__(self, run: Run[CNNSettings]) -> None:
        s = run.settings
        super().__init__(run, lambda: Classifier(s.shared, run.dataset.classes, s.dropout))
        words, dimension = self.vectors.shape
        self.own_vectors = nn.Parameter(torch.zeros(len(self.domains) * words, OWN_DIMENSION))
        sizes = dimension + OWN_DIMENSION, s.widths, s.kernels, s.shared
        self.cnns = nn.ModuleList(CNN(*sizes, s.dropout) for _ in self.domains)
        self.initialise()

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        words, parts = len(self.vectors), rows.split(sizes.values())
        pairs = zip(sizes, parts, strict=True)
        keys = torch.cat([part.ids + words * self.domains.index(d) for d, part in pairs])
        keys = F.pad(keys.masked_fill(rows.ids == BLANK, BLANK), (1, 0), value=BLANK)
        used, ids = keys.unique(return_inverse=True)  # a word of a domain each, BLANK first
        shared = F.embedding(used % words, self.vectors, padding_idx=BLANK)
        vectors = torch.cat([shared, F.embedding(used, self.own_vectors, padding_idx=BLANK)], 1)
        parts = replace(rows, ids=ids[1:]).split(sizes.values())
        cnns = zip(self.own(self.cnns, sizes), parts, strict=True)
        return torch.cat([cnn(embed(part, vectors)) for cnn, part in cnns]).relu()


class MTDNN(MultiTask):
    """The mean of a text's word vectors, a shared hidden layer, and one for each domain."""

    def __init__(self, run: Run[CNNSettings]) -> None:
        s = run.settings
        super().__init__(run, lambda: Classifier(HIDDEN, run.dataset.classes, s.dropout))
        self.shared = nn.Linear(self.vectors.shape[1], HIDDEN)
        self.initialise()

    def features(self, rows: Rows, sizes: Mapping[str, int]) -> Tensor:
        starts = upload(rows.offsets[:-1], rows.ids.device)
        means = F.embedding_bag(rows.ids, self.vectors, starts, padding_idx=BLANK)
        return self.shared(means).relu()
