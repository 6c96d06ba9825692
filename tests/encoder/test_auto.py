"""`--encoder auto`, which reads the English encoder's vocabulary from the model hub."""

import pytest

from mdat.encoder import auto
from mdat.encoder.auto import ENGLISH, MULTILINGUAL, choose_encoder

pytest.importorskip("sentence_transformers")

PLAIN = [
    "My card has not arrived",
    "The café was great, thx @zoë_b http://x.example/qzx",
    "?!",
] * 10
OTHERS = [
    "Meine Karte ist noch nicht angekommen",
    "Ma carte n'est toujours pas arrivée chez moi aujourd'hui",
    "Kartu saya belum sampai",
    "Моя карта ещё не пришла",
    "我的卡还没到",
]


@pytest.fixture(scope="module", autouse=True)
def read_once():
    words = auto.english_words()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(auto, "english_words", lambda: words)
        yield


@pytest.mark.parametrize("texts", [PLAIN, PLAIN * 3 + OTHERS[:1], ["card_arrival", "17"], []])
def test_english_gets_the_english_encoder_whatever_its_names_and_addresses(texts):
    name, why = choose_encoder(texts)
    assert name == ENGLISH and name in why


@pytest.mark.parametrize("other", OTHERS)
def test_a_fifth_in_another_language_gets_the_multilingual_one(other):
    name, why = choose_encoder(PLAIN + [other] * 5)
    assert name == MULTILINGUAL and name in why and "20%" in why
