"""Reading files, encoding text and storing models, against the libraries used for each today."""

import bz2
import gzip
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer

import skmlx
from benchmarks._data import DATA, prepared
from benchmarks._measure import best_time, print_table, run_peer
from skmlx.datasets import load_file, make_multilabel, save_file
from skmlx.preprocessing import FeatureEncoder, default_tokenizer


def compared(task, peer, theirs, ours):
    return {"task": task, "peer": peer, "peer, s": theirs, "skmlx, s": ours, "ratio": theirs / ours}


def arff(folder):
    for packed, module, labels in [
        (DATA / "meka" / "Imdb.arff.bz2", bz2, 28),
        (DATA / "scene" / "scene-train.arff.gz", gzip, -6),
    ]:
        plain = folder / packed.stem
        plain.write_bytes(module.decompress(packed.read_bytes()))
        for path in plain, packed:
            theirs = run_peer("liac", "time_loading", path=str(path), is_sparse=module is bz2)
            ours, _ = best_time(lambda path=path, labels=labels: load_file(path, labels))
            yield compared(path.name, "liac-arff", theirs, ours)


def other_formats(folder):
    svm, csv = folder / "rows.svm", folder / "numbers.csv"
    save_file(load_file(DATA / "meka" / "Imdb.arff.bz2"), svm)
    save_file(make_multilabel(20_000, 100, random_state=0), csv)
    titles = DATA / "stackoverflow" / "so_titles.csv.gz"
    stories = DATA / "reuters21578" / "reuters21578.csv.gz"
    flights = DATA / "flights" / "flights.csv.gz"

    def with_scikit_learn():
        X, tags = load_svmlight_file(str(svm), multilabel=True)
        return X, MultiLabelBinarizer().fit_transform(tags)

    def with_pandas(path, tags):
        frame = pd.read_csv(path, keep_default_na=False)
        return frame, MultiLabelBinarizer().fit_transform(frame[tags].str.split(","))

    pandas = f"pandas {pd.__version__}"
    for task, peer, theirs, path, labels in [
        ("IMDB as LIBSVM", "scikit-learn", with_scikit_learn, svm, None),
        ("Stack Overflow CSV", pandas, lambda: with_pandas(titles, "tags"), titles, "tags"),
        ("Reuters CSV", pandas, lambda: with_pandas(stories, "places"), stories, "places"),
        ("flights CSV", pandas, lambda: pd.read_csv(flights), flights, -8),
        ("CSV, 20,000 x 112 numbers", pandas, lambda: pd.read_csv(csv), csv, "label*"),
    ]:
        ours, _ = best_time(lambda path=path, labels=labels: load_file(path, labels))
        yield compared(task, peer, best_time(theirs)[0], ours)


def text():
    texts = prepared("stackoverflow", raw=True)[0]
    common = {"sublinear_tf": True, "min_df": 2, "dtype": np.float32}
    words = {"tokenizer": default_tokenizer().tokenize, "token_pattern": None}
    same_terms = make_union(
        TfidfVectorizer(ngram_range=(1, 2), **words, **common),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), **common),
    )
    encoders = same_terms, FeatureEncoder()
    times = [best_time(lambda each=each: each.fit_transform(texts))[0] for each in encoders]
    yield compared("encode 24,000 titles", "scikit-learn", *times)
    times = [best_time(lambda each=each: each.transform(texts[:1]))[0] for each in encoders]
    yield compared("encode one title", "scikit-learn", *times)


def model_files(folder):
    texts, Y, _, _ = prepared("stackoverflow", raw=True)
    model = make_pipeline(TfidfVectorizer(), skmlx.BinaryRelevance()).fit(texts, Y)
    theirs, ours = folder / "model.skops", folder / "model.skmlx"
    saving = (
        best_time(lambda: skops.io.dump(model, theirs)),
        best_time(lambda: skmlx.save(model, ours)),
    )
    yield compared("save a tf-idf pipeline", "skops", *(seconds for seconds, _ in saving))
    trusted = skops.io.get_untrusted_types(file=theirs)
    loading = best_time(lambda: skops.io.load(theirs, trusted)), best_time(lambda: skmlx.load(ours))
    yield compared("load it", "skops", *(seconds for seconds, _ in loading))


def text_quality():
    for name in "stackoverflow", "goemotions":
        texts, Y, test_texts, Y_test = prepared(name, raw=True)
        row = {"micro-F1": name}
        for title, encoder in {
            "TfidfVectorizer": TfidfVectorizer(sublinear_tf=True),
            "without n-grams": FeatureEncoder(char_ngrams=False),
            "FeatureEncoder": FeatureEncoder(),
        }.items():
            linear = skmlx.LinearClassifier("squared_hinge", C=1, n_jobs=2, random_state=0)
            predicted = make_pipeline(encoder, linear).fit(texts, Y).predict(test_texts)
            row[title] = f1_score(Y_test, predicted, average="micro")
        yield row


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table([*arff(folder), *other_formats(folder), *text(), *model_files(folder)])
    print_table(list(text_quality()))
