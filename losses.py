"""The losses of MDAT (Wu 2024, arXiv 2403.00888). Imports only torch: paste it anywhere.

Given an `extractor`, two heads of one shape (`classifier` is C, `auxiliary` is C') and a
list of `batches`, with the label -100 on unlabelled rows, training is:

    optimizer = torch.optim.Adam([*extractor.parameters(), *classifier.parameters()], 1e-3)
    adversary = torch.optim.Adam(auxiliary.parameters(), 1e-3)
    for step, (inputs, labels, domains) in enumerate(batches):
        features = extractor(inputs)
        logits = classifier(features)
        j_d = margin_discrepancy(auxiliary(features), logits, domains)
        loss = classification_loss(logits, labels, domains) + 0.5 * ramp(step / len(batches)) * j_d
        optimizer.zero_grad(); loss.backward(); optimizer.step()
        j_d = margin_discrepancy(auxiliary(features.detach()), logits, domains)
        adversary.zero_grad(); (-j_d).backward(); adversary.step()

Logits are (rows, classes), with two classes or more. `domains` holds any integer per row,
in any order, and None means one domain. Every loss is a sum over domains of a mean over the
domain's rows, so a small domain counts as much as a large one. Half-precision logits are
scored in float32, and nothing here waits for the GPU.
"""

import torch

UNLABELLED = -100


def classification_loss(
    logits: torch.Tensor, labels: torch.Tensor, domains: torch.Tensor | None = None
) -> torch.Tensor:
    """J_C, eq. 23: sum_i mean_{labelled in i} -log C_y. Rows labelled -100 are skipped."""
    labels = labels.long()
    losses = torch.nn.functional.nll_loss(
        _log_softmax(logits), labels, ignore_index=UNLABELLED, reduction="none"
    )
    return _sum_of_means(losses, domains, counted=labels != UNLABELLED)


def margin_discrepancy(
    auxiliary_logits: torch.Tensor,
    logits: torch.Tensor,
    domains: torch.Tensor | None = None,
    beta: float = 4.0,
) -> torch.Tensor:
    """J_D as printed, eq. 24: sum_i [beta mean_i log p + mean_i log(1 - p)].

    p is the probability that C' gives to the class that C predicts; `logits` gets no
    gradient. Both means run over the same rows, so the best C' has p = beta / (1 + beta)
    everywhere, whether or not the domains differ. `centroid_discrepancy` does see them.
    """
    agree, disagree = _log_agreement(auxiliary_logits, logits)
    return _sum_of_means(beta * agree + disagree, domains)


def centroid_discrepancy(
    auxiliary_logits: torch.Tensor,
    logits: torch.Tensor,
    domains: torch.Tensor | None = None,
    beta: float = 4.0,
) -> torch.Tensor:
    """Eq. 20 in eq. 24's form: sum_i [beta mean_i log p_i + (1/M) sum_j mean_j log(1 - p_i)].

    Each domain has its own auxiliary head, and every head scores every row:
    `auxiliary_logits` is (rows, heads, classes), and `domains` numbers the heads from 0.
    The sums, and M, cover the domains that have rows in the batch.
    """
    if auxiliary_logits.dim() != 3:
        raise ValueError("auxiliary_logits must be (rows, heads, classes): a head per domain")
    if domains is None:
        domains = torch.zeros(len(logits), dtype=torch.long, device=logits.device)
    agree, disagree = _log_agreement(auxiliary_logits, logits[:, None])  # (rows, heads)
    own = torch.zeros_like(agree).scatter(1, domains.long()[:, None], 1.0)
    present = own.sum(0).clamp(max=1)
    return _sum_of_means((beta * own * agree + present / present.sum() * disagree).sum(1), domains)


def source_target_discrepancy(
    auxiliary_logits: torch.Tensor,
    logits: torch.Tensor,
    is_target: torch.Tensor,
    gamma: float = 4.0,
) -> torch.Tensor:
    """MDD's D, eq. 21 of Zhang et al.'s slides: gamma mean_source log p + mean_target log(1 - p).

    `is_target` has one value a row: true, or 1, on the target's. C' ascends D and the extractor
    descends it. One optimiser does both, given the label -100 on the target's rows:

        reversed_logits = auxiliary(reverse_gradient(features, ramp(step / steps)))
        d = source_target_discrepancy(reversed_logits, logits, is_target)
        loss = classification_loss(logits, labels) - d
    """
    agree, disagree = _log_agreement(auxiliary_logits, logits)
    is_target = is_target.bool().reshape(agree.shape)
    return _sum_of_means(torch.where(is_target, disagree, gamma * agree), is_target)


def reverse_gradient(features: torch.Tensor, weight: float = 1.0) -> torch.Tensor:
    """The same features, whose gradient flows back multiplied by -weight."""
    return features.detach() - weight * (features - features.detach())


def ramp(progress: float) -> float:
    """What multiplies alpha as `progress` goes from 0 to 1: 0.1 (2 / (1 + exp(-10 progress)) - 1).

    log p has no lower bound, so at full weight the extractors win by wrecking the features.
    The schedule is MDD's (Zhang et al. 2019), whose `progress` is steps / 10,000.
    """
    return 0.1 * (2 / (1 + torch.e ** (-10 * progress)) - 1)


def soft_label_loss(
    logits: torch.Tensor, targets: torch.Tensor, domains: torch.Tensor | None = None
) -> torch.Tensor:
    """J_C for guessed labels: `targets` is (rows, classes) probabilities, and gets no gradient.

    Rows whose targets are all zero are skipped.
    """
    losses = -(targets.detach() * _log_softmax(logits)).sum(-1)
    return _sum_of_means(losses, domains, counted=targets.any(-1))


def sharpened_guesses(probabilities: torch.Tensor, sharpness: float = 2.0) -> torch.Tensor:
    """A teacher's answers to this power, scaled to sum to 1. Not in the paper. Zero rows stay so:

    guesses = sharpened_guesses(teacher(inputs).softmax(1) * (labels == -100)[:, None])
    loss = classification_loss(logits, labels, domains) + soft_label_loss(logits, guesses, domains)
    """
    tiny = torch.finfo(torch.float32).tiny
    return torch.nn.functional.normalize(probabilities.detach().float() ** sharpness, 1, -1, tiny)


def l1_classification_loss(
    auxiliary_logits: torch.Tensor,
    logits: torch.Tensor,
    labels: torch.Tensor,
    domains: torch.Tensor | None = None,
) -> torch.Tensor:
    """J'_C of the l1 ablation, eq. 26: J_C of both classifiers."""
    main = classification_loss(logits, labels, domains)
    return main + classification_loss(auxiliary_logits, labels, domains)


def l1_discrepancy(
    auxiliary_logits: torch.Tensor, logits: torch.Tensor, domains: torch.Tensor | None = None
) -> torch.Tensor:
    """J'_D of the l1 ablation, eq. 27: sum_i mean_i of the l1 norm of C - C', as probabilities."""
    gap = _log_softmax(logits).exp() - _log_softmax(auxiliary_logits).exp()
    return _sum_of_means(gap.abs().sum(-1), domains)


def _log_softmax(logits: torch.Tensor) -> torch.Tensor:
    return logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))


def _log_agreement(
    auxiliary_logits: torch.Tensor, logits: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """log p and log(1 - p). The second sums the other classes, as 1 - p would round to zero."""
    if auxiliary_logits.shape[-1] < 2:
        raise ValueError("the heads need a logit for each class: two, for a binary task")
    log_probabilities = _log_softmax(auxiliary_logits)
    predicted = logits.argmax(-1, keepdim=True).expand(*auxiliary_logits.shape[:-1], 1)
    others = log_probabilities.scatter(-1, predicted, -torch.inf)
    return log_probabilities.gather(-1, predicted).squeeze(-1), others.logsumexp(-1)


def _sum_of_means(
    values: torch.Tensor, domains: torch.Tensor | None, counted: torch.Tensor | None = None
) -> torch.Tensor:
    """Sum over domains of the mean of the `counted` rows' values. Other rows must hold zero."""
    keys = torch.zeros_like(values, dtype=torch.long) if domains is None else domains.long()
    keys = keys.reshape(values.shape)  # a column of domains would broadcast
    if counted is not None:
        keys = keys.masked_fill(~counted, torch.iinfo(torch.long).max)
    # Counting by sorting has fixed shapes; torch.unique would wait for the GPU.
    keys, ordered = keys.contiguous(), keys.sort().values
    sizes = torch.searchsorted(ordered, keys, right=True) - torch.searchsorted(ordered, keys)
    return (values / sizes).sum()
