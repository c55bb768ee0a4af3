"""sentence-transformers and SetFit on the CPU, with all-MiniLM-L6-v2."""

import tempfile
import time

import numpy as np
from sentence_transformers import SentenceTransformer
from sklearn.model_selection import train_test_split

from benchmarks._measure import best_time

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def encode(texts):
    """Return the time to embed `texts` with the default settings, and their vectors."""
    model = SentenceTransformer(MODEL, device="cpu")
    model.encode(texts[:32])
    return best_time(lambda: model.encode(texts), seconds=8, repeats=3)


def setfit(texts, Y, test_texts, max_steps=500, held_out=0.2):
    """Fine-tune SetFit, with a one-vs-rest head, on all but a share of `held_out` of the rows.

    Return a dict of `test` probabilities, `held_out` probabilities for choosing a threshold, the
    positions `held_out_rows` of those rows, and the `seconds` that training took. Training is one
    epoch over 20 similar and 20 dissimilar pairs for each text, or `max_steps` batches of 16.
    """
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    Y = np.asarray(Y, dtype=int)
    train, aside = train_test_split(np.arange(len(texts)), test_size=held_out, random_state=0)
    data = Dataset.from_dict({"text": [texts[row] for row in train], "label": Y[train].tolist()})
    model = SetFitModel.from_pretrained(MODEL, multi_target_strategy="one-vs-rest", device="cpu")
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            batch_size=16,
            num_iterations=20,
            max_steps=min(max_steps, 40 * len(train) // 16),
            save_strategy="no",
            report_to="none",
            show_progress_bar=False,
            seed=0,
        )
        Trainer(model=model, args=arguments, train_dataset=data).train()
    seconds = time.perf_counter() - start
    return {
        "test": model.predict_proba(list(test_texts), as_numpy=True),
        "held_out": model.predict_proba([texts[row] for row in aside], as_numpy=True),
        "held_out_rows": aside,
        "seconds": seconds,
    }
