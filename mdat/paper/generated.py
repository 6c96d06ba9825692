"""A small generated corpus, for trying the scripts with no download. Nobody wrote these reviews.

Most reviews praise or complain in words that mean the same everywhere. The rest say only
something like "runs fast", which praises a phone and damns a battery, and do not name the
product: a model that is not told the domain has to guess them.
"""

import random
import zlib

THINGS = {
    "phones": ["phone", "screen", "camera", "speaker"],
    "batteries": ["battery", "charger", "cell", "pack"],
    "cars": ["car", "engine", "seat", "gearbox"],
}
DOMAINS = tuple(THINGS)
# Each pair is (complaint, praise), so that a label indexes it.
VERDICTS = [
    ("awful", "great"),
    ("poor", "excellent"),
    ("flimsy", "solid"),
    ("useless", "wonderful"),
    ("faulty", "reliable"),
]
TWO_FACED = {
    "phones": [("runs slowly", "runs fast"), ("sounds quiet", "sounds loud")],
    "batteries": [("runs fast", "runs slowly"), ("feels heavy", "feels light")],
    "cars": [("sounds loud", "sounds quiet"), ("feels light", "feels heavy")],
}
OPENINGS = ["", "honestly", "so far", "after a week", "in my view", "well"]
ENDINGS = ["", "for the price", "in daily use", "i must say", "this winter", "as my sister said"]
ROWS = {"train": 800, "test": 300, "unlabel": 300}  # in each domain
TWO_FACED_SHARE = 0.4
NOISE = 0.03  # the share of labels flipped


def reviews(domain: str, part: str) -> tuple[list[str], list[int]]:
    """Texts and labels (1 is praise), always the same for the same domain and part."""
    rng = random.Random(zlib.crc32(f"{domain} {part}".encode()))
    texts, labels = [], []
    for _ in range(ROWS[part]):
        label = rng.randrange(2)
        if rng.random() < TWO_FACED_SHARE:
            claim = f"it {rng.choice(TWO_FACED[domain])[label]}"
        else:
            claim = f"the {rng.choice(THINGS[domain])} is {rng.choice(VERDICTS)[label]}"
        texts.append(f"{rng.choice(OPENINGS)} {claim} {rng.choice(ENDINGS)}".strip())
        labels.append(1 - label if rng.random() < NOISE else label)
    return texts, labels


def lexicon() -> list[str]:
    """Every word that `reviews` can write."""
    pairs = VERDICTS + [pair for pairs in TWO_FACED.values() for pair in pairs]
    groups = [["it the is"], OPENINGS, ENDINGS, *THINGS.values(), *map(list, pairs)]
    return sorted({word for group in groups for phrase in group for word in phrase.split()})
