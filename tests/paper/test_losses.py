import ast
import textwrap
from math import exp, log
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mdat import losses
from mdat.losses import (
    centroid_discrepancy,
    classification_loss,
    l1_classification_loss,
    l1_discrepancy,
    margin_discrepancy,
    ramp,
    reverse_gradient,
    soft_label_loss,
    source_target_discrepancy,
)

# Logarithms of probabilities, so that expected values can be read off.
MAIN = torch.tensor([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.25, 0.25, 0.5]]).log()
AUXILIARY = torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.8, 0.1], [0.4, 0.4, 0.2]]).log()
DOMAINS = torch.tensor([0, 1, 0])


def every_loss(auxiliary, logits, labels, domains):
    heads = torch.stack([auxiliary, auxiliary.flip(1)], 1)
    return torch.stack(
        [
            classification_loss(logits, labels, domains),
            margin_discrepancy(auxiliary, logits, domains),
            centroid_discrepancy(heads, logits, domains),
            l1_classification_loss(auxiliary, logits, labels, domains),
            l1_discrepancy(auxiliary, logits, domains),
        ]
    )


def test_classification_loss_sums_the_domains_means():
    labels = torch.tensor([0, 2, 2])
    by_domain = -(log(0.7) + log(0.5)) / 2 - log(0.3)
    assert classification_loss(MAIN, labels, DOMAINS).item() == pytest.approx(by_domain)
    assert classification_loss(MAIN, labels).item() == pytest.approx(-log(0.7 * 0.3 * 0.5) / 3)


def test_unlabelled_rows_do_not_dilute_the_mean():
    loss = classification_loss(MAIN, torch.tensor([0, -100, -100]), DOMAINS)
    assert loss.item() == pytest.approx(-log(0.7))


@pytest.mark.parametrize("rows", [0, 3])
def test_a_batch_with_no_label_costs_nothing_and_can_be_differentiated(rows):
    logits = torch.randn(rows, 2, requires_grad=True)
    loss = classification_loss(logits, torch.full((rows,), -100))
    loss.backward()
    assert loss == 0 and not logits.grad.any()


def test_margin_discrepancy_by_hand():
    a, b, c = (3 * log(p) + log(1 - p) for p in (0.5, 0.8, 0.2))
    assert margin_discrepancy(AUXILIARY, MAIN, DOMAINS, 3).item() == pytest.approx((a + c) / 2 + b)


def test_centroid_discrepancy_by_hand():
    second = torch.tensor([[0.9, 0.05, 0.05], [0.2, 0.3, 0.5], [0.2, 0.2, 0.6]]).log()
    head_0 = 4 * log(0.5 * 0.2) / 2 + (log(0.5 * 0.8) / 2 + log(0.2)) / 2
    head_1 = 4 * log(0.3) + (log(0.1 * 0.4) / 2 + log(0.7)) / 2
    value = centroid_discrepancy(torch.stack([AUXILIARY, second], 1), MAIN, DOMAINS)
    assert value.item() == pytest.approx(head_0 + head_1)


def test_a_head_whose_domain_is_absent_takes_no_part():
    heads = torch.stack([torch.randn(3, 3), AUXILIARY], 1)
    value = centroid_discrepancy(heads, MAIN, torch.tensor([1, 1, 1]))
    assert value.item() == pytest.approx(margin_discrepancy(AUXILIARY, MAIN).item())


def test_l1_losses_by_hand():
    assert l1_discrepancy(AUXILIARY, MAIN, DOMAINS).item() == pytest.approx((0.4 + 0.6) / 2 + 0.4)
    loss = l1_classification_loss(AUXILIARY, MAIN, torch.tensor([0, 1, -100]), DOMAINS)
    assert loss.item() == pytest.approx(-log(0.7 * 0.6 * 0.5 * 0.8))


def test_ramp_rises_from_zero_to_a_tenth():
    assert ramp(0) == 0
    assert ramp(0.1) == pytest.approx(0.1 * (2 / (1 + exp(-1)) - 1))
    assert 0.0999 < ramp(1) < 0.1


@given(
    st.lists(st.sampled_from([-100, -1, 0, 7, 10**12]), min_size=1, max_size=20), st.integers(2, 6)
)
def test_any_domains_in_any_order_equal_a_loop_over_domains(domains, classes):
    domains = torch.tensor(domains)
    auxiliary, logits = torch.randn(2, len(domains), classes, dtype=torch.double)
    labels = torch.randint(classes, domains.shape).masked_fill(torch.rand(len(domains)) < 0.4, -100)
    j_c = j_d = torch.zeros((), dtype=torch.double)
    for domain in domains.unique():
        rows = domains == domain
        p = auxiliary[rows].softmax(1).gather(1, logits[rows].argmax(1, keepdim=True))
        j_d = j_d + 4 * p.log().mean() + (1 - p).log().mean()
        if (labels[rows] >= 0).any():
            j_c = j_c + nn.functional.cross_entropy(logits[rows], labels[rows])
    torch.testing.assert_close(classification_loss(logits, labels, domains), j_c)
    torch.testing.assert_close(margin_discrepancy(auxiliary, logits, domains), j_d)


def test_gradients_match_finite_differences():
    auxiliary, logits = (torch.randn(5, 3, dtype=torch.double, requires_grad=True) for _ in "ab")
    labels, domains = torch.tensor([0, -100, 2, 1, -100]), torch.tensor([0, 1, 1, 0, 0])
    assert torch.autograd.gradcheck(every_loss, (auxiliary, logits, labels, domains))


def test_the_predicted_class_passes_no_gradient():
    logits = MAIN.clone().requires_grad_()
    margin_discrepancy(AUXILIARY.clone().requires_grad_(), logits).backward()
    assert logits.grad is None


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_huge_logits_give_exact_losses_and_finite_gradients(dtype):
    logits = torch.tensor([[1e4, -1e4], [-1e4, 1e4]], dtype=dtype, requires_grad=True)
    auxiliary = torch.tensor([[1e4, -1e4], [1e4, -1e4]], dtype=dtype, requires_grad=True)
    values = every_loss(auxiliary, logits, torch.tensor([1, 1]), torch.tensor([0, 1]))
    values.sum().backward()
    gap = 2 * logits[0, 0].item()
    assert values[:2].tolist() == pytest.approx([gap, -gap - 4 * gap])
    assert all(t.isfinite().all() for t in (values, logits.grad, auxiliary.grad))


def fit(head, objective):
    optimizer = torch.optim.Adam(head.parameters(), 0.1)
    for _ in range(200):
        optimizer.zero_grad()
        (-objective()).backward()
        optimizer.step()
    return objective().item()


@pytest.mark.parametrize("beta", [1.0, 2.0, 4.0])
def test_the_auxiliary_classifier_settles_at_beta_over_one_plus_beta(beta):
    logits = torch.randn(30, 3)
    predicted = nn.functional.one_hot(logits.argmax(1)).float()
    head = nn.Linear(3, 3)
    fit(head, lambda: margin_discrepancy(head(predicted), logits, beta=beta))
    p = (head(predicted).softmax(1) * predicted).sum(1)
    assert p.tolist() == pytest.approx([beta / (1 + beta)] * 30, abs=1e-3)


@pytest.mark.slow
def test_only_the_centroid_form_tells_shifted_domains_from_identical_ones():
    domains, noise = torch.arange(2).repeat(400), torch.randn(800, 2)
    logits = torch.tensor([1.0, 0.0]).expand(800, 2)

    def suprema(shift):
        x = noise + shift * domains[:, None]
        one, two = nn.Linear(2, 2), nn.Linear(2, 4)
        return (
            fit(one, lambda: margin_discrepancy(one(x), logits, domains)),
            fit(two, lambda: centroid_discrepancy(two(x).view(-1, 2, 2), logits, domains)),
        )

    blind = 2 * (4 * log(0.8) + log(0.2))
    (printed, centroid), (printed_shifted, centroid_shifted) = suprema(0), suprema(5)
    assert [printed, printed_shifted, centroid] == pytest.approx([blind] * 3, abs=0.02)
    assert centroid_shifted > blind + 1


def test_the_file_imports_only_torch():
    nodes = ast.walk(ast.parse(Path(losses.__file__).read_text()))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports == ["import torch"]


def test_the_docstrings_example_learns_when_the_file_is_pasted():
    example = [line for line in losses.__doc__.splitlines() if line.startswith("    ")]
    assert len(example) == 10

    def draw(rows):
        labels, domains = torch.randint(3, (rows,)), torch.randint(2, (rows,))
        return (
            torch.randn(rows, 3) / 2 + 3 * torch.eye(3)[labels] + domains[:, None],
            labels,
            domains,
        )

    batches = [draw(16) for _ in range(200)]
    for _, labels, _ in batches:
        labels[8:] = -100
    extractor, classifier = nn.Sequential(nn.Linear(3, 32), nn.ReLU()), nn.Linear(32, 3)
    scope = dict(extractor=extractor, classifier=classifier, auxiliary=nn.Linear(32, 3))
    inputs, labels, _ = draw(500)
    before = (classifier(extractor(inputs)).argmax(1) == labels).float().mean()
    source = Path(losses.__file__).read_text() + textwrap.dedent("\n".join(example))
    exec(source, scope | {"batches": batches})
    after = (classifier(extractor(inputs)).argmax(1) == labels).float().mean()
    assert before < 0.7 and after > 0.95


def test_soft_label_loss_is_j_c_on_one_hot_rows_and_skips_zero_rows():
    logits, labels = torch.randn(6, 3), torch.tensor([0, 2, -100, 1, -100, 1])
    domains = torch.tensor([5, 5, 5, 2, 7, 2])
    targets = (labels[:, None] == torch.arange(3)).float()
    expected = classification_loss(logits, labels, domains)
    assert soft_label_loss(logits, targets, domains) == pytest.approx(expected.item())
    assert soft_label_loss(logits, 0 * targets) == 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_soft_label_loss_by_hand_and_on_huge_logits(dtype):
    logits = torch.tensor([[0, 0], [8192, -8192]], dtype=dtype, requires_grad=True)
    targets = torch.tensor([[0.25, 0.75], [0.5, 0.5]], requires_grad=True)
    loss = soft_label_loss(logits, targets)
    loss.backward()
    assert loss.item() == pytest.approx((log(2) + 8192) / 2)
    assert logits.grad.tolist() == [[0.125, -0.125], [0.25, -0.25]] and targets.grad is None


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_sharpened_guesses_by_hand_and_with_rows_to_skip(dtype):
    answers = torch.tensor([[0.75, 0.25], [0, 1], [0, 0]], dtype=dtype, requires_grad=True)
    found = losses.sharpened_guesses(answers)
    torch.testing.assert_close(found, torch.tensor([[0.9, 0.1], [0, 1], [0, 0]]))
    assert not found.requires_grad


def test_the_source_target_discrepancy_by_hand():
    auxiliary = torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8], [0.25, 0.5, 0.25]]).log()
    logits = torch.eye(3)[[0, 2, 0]]
    value = source_target_discrepancy(auxiliary, logits, torch.tensor([0, 1, 0]), gamma=3)
    assert value.item() == pytest.approx(3 * (log(0.5) + log(0.25)) / 2 + log(0.2))


def test_the_source_target_discrepancy_of_the_same_rows_twice_is_j_d():
    auxiliary, logits = (1e4 * torch.randn(2, 5, 4)).half()
    twice = auxiliary.repeat(2, 1), logits.repeat(2, 1), torch.arange(10) >= 5
    expected = margin_discrepancy(auxiliary, logits).item()
    assert source_target_discrepancy(*twice).item() == pytest.approx(expected)


@pytest.mark.parametrize("weight", [0, 0.1, 1])
def test_reversal_keeps_the_values_and_turns_the_gradient_round(weight):
    features = torch.randn(4, requires_grad=True)
    passed = reverse_gradient(features, weight)
    passed.backward(torch.arange(4.0))
    assert torch.equal(passed, features)
    assert features.grad.tolist() == pytest.approx([-weight * i for i in range(4)], abs=1e-5)


@pytest.mark.parametrize("loss", [margin_discrepancy, source_target_discrepancy])
def test_a_column_of_domains_reads_as_a_row_and_one_logit_is_refused(loss):
    (auxiliary, logits), domains = torch.randn(2, 6, 3), torch.tensor([0, 1, 1, 0, 1, 1])
    assert loss(auxiliary, logits, domains[:, None]) == loss(auxiliary, logits, domains)
    with pytest.raises(ValueError, match="a logit for each class"):
        loss(auxiliary[:, :1], logits[:, :1], domains)
