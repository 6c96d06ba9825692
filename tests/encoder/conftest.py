"""Tiny random encoders, and a table to train on."""

import csv
import json

import pytest
import torch

WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] it mine is great awful runs fast query : so ,".split()
PHRASES = {
    "phones": {"is great": "good", "is awful": "bad", "runs fast": "good"},
    "batteries": {"is great": "good", "is awful": "bad", "runs fast": "bad"},
}


def change(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    """A BERT of a few kilobytes. Each keyword but the last changes one of its files."""
    library = pytest.importorskip("sentence_transformers")
    from transformers import BertConfig, BertModel, BertTokenizer

    def make(module=(), pooling=(), tokenizer=(), **options):
        folder = tmp_path_factory.mktemp("encoder")
        torch.manual_seed(0)
        sizes = dict(
            hidden_size=16, num_hidden_layers=1, num_attention_heads=1, intermediate_size=16
        )
        config = BertConfig(vocab_size=len(WORDS), max_position_embeddings=32, **sizes)
        BertModel(config).save_pretrained(folder)
        words = {word: number for number, word in enumerate(WORDS)}
        BertTokenizer(words, do_lower_case=False).save_pretrained(folder)
        model = library.SentenceTransformer(str(folder), **options)
        model.save(str(folder), create_model_card=False)
        change(folder / "sentence_bert_config.json", **dict(module))
        change(folder / "1_Pooling" / "config.json", **dict(pooling))
        change(folder / "tokenizer_config.json", **dict(tokenizer))
        return str(folder)

    return make


@pytest.fixture(scope="session")
def encoder(make_encoder):
    return make_encoder()


@pytest.fixture(scope="session")
def gpt2(make_encoder, tmp_path_factory):
    """Its tokenizer has no padding token, and puts none around a text."""
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import GPT2Config, GPT2Model, GPT2Tokenizer

    folder, letters = (
        tmp_path_factory.mktemp("gpt2"),
        ["<|endoftext|>", *sorted(ByteLevel.alphabet())],
    )
    sizes = dict(n_embd=8, n_layer=1, n_head=1, n_positions=32, bos_token_id=0, eos_token_id=0)
    GPT2Model(GPT2Config(vocab_size=len(letters), **sizes)).save_pretrained(folder)
    GPT2Tokenizer({letter: n for n, letter in enumerate(letters)}, []).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def rows():
    """Texts, labels and domains. `runs fast` is good in one domain, and bad in the other."""
    rows = [
        (f"{('it', 'mine')[number % 2]} {phrase} {domain[0]}{number}", label, domain)
        for domain, own in PHRASES.items()
        for number in range(45)
        for phrase, label in own.items()
    ]
    return [*map(list, zip(*rows, strict=True))]


@pytest.fixture(scope="session")
def table_file(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "rows.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "domain"), *zip(*rows, strict=True)])
    return path
