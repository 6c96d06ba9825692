"""An encoder reads, saves and caches the vectors that its library gives."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mdat.encoder import encode
from mdat.encoder.encode import Encoder, training_encoder
from mdat.encoder.texts import BATCH_TOKENS, each_once, token_batches
from mdat.errors import UserError

TEXTS = ["IT IS GREAT", "", "mine", "it runs fast , " * 20 + "so awful", "mine", "it is awful"]
PROMPT = {"prompts": {"query": "query : "}, "default_prompt_name": "query"}
TEMPLATE = "{% for m in messages %}so {{ m['content'] }} , {% endfor %}"
METHOD = {"method": "forward", "method_output_name": "last_hidden_state"}
KINDS = {
    "lower case": dict(module={"do_lower_case": True}),
    "cut on the left": dict(tokenizer={"truncation_side": "left"}),
    "short vectors": dict(truncate_dim=5),
    "a prompt": PROMPT,
    "a prompt that is not pooled": dict(pooling={"include_prompt": False}, **PROMPT),
    "a chat template": dict(
        tokenizer={"chat_template": TEMPLATE},
        module={"modality_config": {"text": METHOD, "message": METHOD | {"format": "flat"}}},
    ),
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path / "cache"))


def librarys(folder, texts=TEXTS):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(folder).encode(texts)


@pytest.mark.parametrize("kind", KINDS)
def test_serving_learning_the_cache_and_a_saved_copy_have_the_librarys_vectors(
    make_encoder, encoder, kind, tmp_path
):
    usual = Encoder(encoder, "cpu").encode_cached(TEXTS)  # the same weights, read otherwise
    right = librarys(folder := make_encoder(**KINDS[kind]))
    assert usual.shape != right.shape or not np.allclose(usual, right, atol=1e-3)
    loaded = Encoder(folder, "cpu")
    loaded.save(tmp_path / "copy")
    saved = Encoder(str(tmp_path / "copy"), "cpu").encode(TEXTS)
    for found in (loaded.encode(TEXTS), loaded(TEXTS).detach(), loaded.encode_cached(TEXTS), saved):
        np.testing.assert_allclose(found, right, atol=1e-5)


def test_a_copy_that_would_answer_otherwise_is_refused(encoder, tmp_path):
    loaded = Encoder(encoder, "cpu")
    loaded.model[0].auto_model.embeddings.register_forward_hook(lambda _, __, output: -output)
    with pytest.raises(UserError, match="other vectors once it is saved"):
        loaded.save(tmp_path / "copy")


def test_a_tokenizer_with_no_padding_token_gives_each_text_its_own_vector(gpt2, tmp_path):
    loaded = Encoder(gpt2, "cpu")
    loaded.save(tmp_path / "copy")
    alone = np.vstack([loaded.encode([text]) for text in TEXTS])
    assert np.isfinite(alone).all()
    np.testing.assert_allclose(
        Encoder(str(tmp_path / "copy"), "cpu").encode(TEXTS), alone, atol=1e-5
    )


def test_a_prompt_for_classification_is_found_in_any_case_and_saved(make_encoder, tmp_path):
    folder = make_encoder(prompts={"Classification": "query : "})
    training_encoder(folder, "cpu").save(tmp_path / "copy")
    right = librarys(folder, ["query : it is great"])
    np.testing.assert_allclose(librarys(str(tmp_path / "copy"), ["it is great"]), right, atol=1e-5)


def test_weights_that_a_checkpoint_lacks_are_alike_each_time(make_encoder):
    from safetensors.torch import load_file, save_file

    path = Path(folder := make_encoder(), "model.safetensors")
    save_file({k: v.clone() for k, v in load_file(path).items() if "pooler" not in k}, path)
    first = Encoder(folder, "cpu").fingerprint()
    torch.manual_seed(7)
    assert Encoder(folder, "cpu").fingerprint() == first


@pytest.mark.slow
def test_an_encoder_that_is_no_transformer_encodes_but_cannot_learn(encoder, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer

    static = StaticEmbedding(Tokenizer.from_file(f"{encoder}/tokenizer.json"), embedding_dim=4)
    SentenceTransformer(modules=[static]).save(str(tmp_path / "e"), create_model_card=False)
    loaded = Encoder(str(tmp_path / "e"), "cpu")
    loaded.save(tmp_path / "copy")
    np.testing.assert_allclose(loaded.encode_cached(TEXTS), librarys(str(tmp_path / "copy")))
    with pytest.raises(UserError, match="not a transformer"):
        loaded.let_learn()


def test_threads_may_share_an_encoder(encoder):
    loaded = Encoder(encoder, "cpu")
    with ThreadPoolExecutor(4) as pool:
        found = [*pool.map(loaded.encode, [TEXTS] * 16)]
    assert all(np.array_equal(each, loaded.encode(TEXTS)) for each in found)


def test_only_what_the_cache_lacks_or_has_damaged_is_encoded_again(encoder, tmp_path):
    loaded, asked = Encoder(encoder, "cpu"), []
    right = loaded.encode_cached(TEXTS)
    loaded.register_forward_pre_hook(lambda _, given: asked.extend(given[0]))
    (path,) = (tmp_path / "cache").rglob("*.sqlite")
    content = bytearray(path.read_bytes())
    content[content.index(bytes(right[2])) + 3] ^= 64
    path.write_bytes(content)
    for _ in range(2):
        np.testing.assert_allclose(loaded.encode_cached([*TEXTS, "so"])[:-1], right, atol=1e-5)
        assert asked == ["so", "mine"]


def test_a_cache_that_cannot_be_used_costs_only_a_warning(encoder, tmp_path):
    loaded = Encoder(encoder, "cpu")
    (tmp_path / "cache").write_text("a file, where the folder should be")
    with pytest.warns(UserWarning, match="MDAT_CACHE"):
        assert np.array_equal(loaded.encode_cached(TEXTS), loaded.encode(TEXTS))


def test_a_large_step_has_the_right_gradients_where_torch_does_not_replay_dropout(
    encoder, monkeypatch
):
    loaded = Encoder(encoder, "cpu").train()

    def gradient():
        torch.manual_seed(0)
        return torch.autograd.grad(loaded(TEXTS).pow(3).sum(), [*loaded.parameters()][5])[0]

    usual = gradient()
    monkeypatch.setattr(encode, "KEPT_TOKENS", 1)
    monkeypatch.setattr(encode, "checkpoint", partial(encode.checkpoint, preserve_rng_state=False))
    assert usual.any() and torch.equal(gradient(), usual)


@pytest.mark.parametrize("able", [False, True])
def test_only_training_is_in_bfloat16_and_only_where_the_cpu_has_it(encoder, monkeypatch, able):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: able)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    loaded, seen = Encoder(encoder, "cpu"), []
    layer = next(module for module in loaded.modules() if isinstance(module, torch.nn.Linear))
    layer.register_forward_hook(lambda _, __, output: seen.append(output.dtype))
    for training in (True, False):
        assert loaded.train(training)(["it is great"]).dtype == torch.float32
    assert seen == [torch.bfloat16 if able else torch.float32, torch.float32]


@given(st.lists(st.integers(0, 300), max_size=60), st.integers(0, 50))
def test_batches_hold_every_text_once_with_bounded_padding_and_size(lengths, padding):
    batches = token_batches(lengths, padding)
    assert sorted(place for batch in batches for place in batch) == [*range(len(lengths))]
    for own in ([lengths[place] for place in batch] for batch in batches):
        assert max(own) * len(own) <= min(BATCH_TOKENS, sum(own) + padding)


@given(st.lists(st.text("ab", max_size=3)))
def test_each_distinct_text_is_encoded_once_and_returned_in_order(texts):
    asked = []

    def counts(part):
        asked.extend(part)
        return np.array([[text.count("a"), len(text)] for text in part])

    assert each_once(texts, counts).tolist() == [[text.count("a"), len(text)] for text in texts]
    assert len(asked) == len({*asked})
