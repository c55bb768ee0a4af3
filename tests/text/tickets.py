"""Support tickets whose labels have telling names, and an encoder that knows their topics."""

import zlib

import numpy as np
import pandas as pd

TOPICS = {
    "billing": ["invoice", "refund", "charge", "payment"],
    "delivery": ["parcel", "courier", "shipment", "tracking"],
    "quality": ["broken", "scratched", "faulty", "cracked"],
    "account": ["password", "login", "profile", "username"],
    "warranty": ["guarantee", "repair", "coverage", "replacement"],
    "privacy": ["consent", "cookies", "erasure", "personal"],
}
FILLER = ["please", "help", "with", "my", "order", "today", "thanks", "again", "still", "about"]


def tickets(n_rows, seed=0, topics=tuple(TOPICS), names_share=0.0):
    """A ticket has a word for each of its topics; `names_share` of those words are names."""
    rng = np.random.default_rng(seed)
    Y = pd.DataFrame(rng.random((n_rows, len(topics))) < 0.25, columns=topics).astype(int)
    texts = []
    for row in Y.to_numpy(bool):
        words = list(rng.choice(FILLER, 6))
        for topic in Y.columns[row]:
            words.append(topic if rng.random() < names_share else rng.choice(TOPICS[topic]))
        texts.append(" ".join(rng.permutation(words)))
    return texts, Y


def long_tail(n_rows, seed, n_labels=300):
    """Each text holds the name of its one label, and most labels are rare."""
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (n_labels, 7))
    names = np.array(list(map("".join, letters)))
    rng = np.random.default_rng(seed)
    drawn = rng.choice(names, n_rows)
    texts = [f"a question on {name} from user {rng.integers(10**6)}" for name in drawn]
    return texts, pd.DataFrame(drawn[:, None] == names, columns=names).astype(int)


class Topics:
    """The vector of a text is the sum over its words of a topic's direction and some noise."""

    def __init__(self, knows_language=True):
        self.knows_language = knows_language

    def encode(self, texts, **_):
        if not self.knows_language:
            return np.array([self._noise(text) for text in texts])
        words = (text.replace(":", " ").split() or [""] for text in texts)
        return np.array([sum(map(self._word, each)) for each in words])

    def _word(self, word):
        vector = 0.05 * self._noise(word)
        for at, (topic, words) in enumerate(TOPICS.items()):
            vector[at] += word == topic or word in words
        return vector

    def _noise(self, text):
        return np.random.default_rng(zlib.crc32(text.encode())).normal(size=32)
