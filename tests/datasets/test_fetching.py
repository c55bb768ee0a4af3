import gzip
import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from skmlx.datasets import _fetching, fetch_dataset, make_multilabel, save_file


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server of a folder. Every test here passes its address as the mirror."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            asked.append(self.path)

    folder = tmp_path / "served"
    folder.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.folder, server.asked = folder, asked
        mirror = f"http://127.0.0.1:{server.server_port}"
        server.fetch = partial(fetch_dataset, data_home=tmp_path / "cache", mirror=mirror)
        yield server
        server.shutdown()


def expect_what_is_served(server, monkeypatch):
    files = [file for file in server.folder.rglob("*") if file.is_file()]
    checksums = server.folder.with_name("checksums.txt")
    checksums.write_text(
        "".join(
            f"{file.relative_to(server.folder).as_posix()} "
            f"{hashlib.sha256(file.read_bytes()).hexdigest()}\n"
            for file in files
        )
    )
    monkeypatch.setattr(_fetching, "_CHECKSUMS", checksums)


@pytest.fixture
def parts(server, monkeypatch):
    folder = server.folder / "yeast"
    folder.mkdir()
    parts = [make_multilabel(n_rows, 3, 2, random_state=n_rows) for n_rows in (6, 4)]
    for part, name in zip(parts, ["train", "test"], strict=True):
        save_file(part, folder / f"yeast-{name}.arff")
    (folder / "yeast.xml").write_text(
        '<labels><label name="label_0"/><label name="label_1"/></labels>'
    )
    expect_what_is_served(server, monkeypatch)
    return parts


def test_a_set_is_downloaded_once(server, parts):
    np.testing.assert_array_equal(server.fetch("yeast").X, np.vstack([part.X for part in parts]))
    assert len(server.asked) == 3
    np.testing.assert_array_equal(server.fetch("yeast", "test").Y, parts[1].Y)
    assert len(server.asked) == 3


def test_both_parts_keep_the_places_of_their_rows(server, parts):
    both = server.fetch("yeast")
    assert both.rows.tolist() == [*range(1, 7), *range(1, 5)]
    assert both.layout == server.fetch("yeast", "train").layout


def test_a_download_with_the_wrong_checksum_is_not_kept(server, parts, tmp_path):
    (server.folder / "yeast" / "yeast-train.arff").write_text("other")
    with pytest.raises(OSError, match=r"yeast-train\.arff: SHA256"):
        server.fetch("yeast")
    assert [file.name for file in (tmp_path / "cache" / "yeast").iterdir()] == ["yeast.xml"]


def test_a_failed_download_and_an_unknown_name_say_what_to_do(server):
    with pytest.raises(OSError, match=r"404.*or put the file at"):
        server.fetch("scene")
    with pytest.raises(ValueError, match="name must be one of 'bibtex'"):
        server.fetch("sceen")


@pytest.mark.parametrize(
    ("name", "shape"), [("genbase", (662, 1186, 27)), ("medical", (978, 1449, 45))]
)
def test_public_files_have_the_recorded_checksums(server, shared_data, name, shape):
    (server.folder / name).mkdir()
    for file in (shared_data / name).iterdir():
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (server.folder / name / file.name.removesuffix(".gz")).write_bytes(content)
    X, Y = server.fetch(name)
    assert (*X.shape, Y.shape[1]) == shape


def test_reuters_has_the_published_split(server, shared_data, monkeypatch):
    with tarfile.open(server.folder / "reuters21578.tar.gz", "w:gz", compresslevel=0) as archive:
        for file in (shared_data / "reuters21578" / "sgm").iterdir():
            member, content = tarfile.TarInfo(file.stem), gzip.decompress(file.read_bytes())
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    expect_what_is_served(server, monkeypatch)
    train, test = (server.fetch("reuters21578", subset) for subset in ("train", "test"))
    assert (train.Y.shape, test.Y.shape) == ((7770, 90), (3019, 90))
    [first] = pd.read_csv(
        shared_data / "reuters21578" / "reuters21578.csv.gz", nrows=1
    ).itertuples()
    assert train.X.text[0].split() == f"{first.title} {first.body}".split()
