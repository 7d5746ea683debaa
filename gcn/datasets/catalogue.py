"""The datasets that have a name. Adding one takes a line in the table, and a reader if its format is new."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..graph import Graph
from . import readers

_PINS = dict(line.split()[::-1] for line in Path(__file__).with_name("SHA256SUMS").read_text().splitlines())
_PLANETOID = "https://github.com/kimiyoung/planetoid/raw/master/data"
_SHCHUR = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
_BOJCHEVSKI = "https://github.com/abojchevski/graph2gauss/raw/master/data"
_PLATONOV = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data"
_GEOM_GCN = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master"
_WIKI_CS = "https://github.com/pmernyei/wiki-cs-dataset/raw/master/dataset/data.json"
_ARXIV = "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"


@dataclass(frozen=True)
class File:
    url: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def sha256(self) -> str | None:
        return _PINS.get(self.name)


@dataclass(frozen=True)
class Dataset:
    """A publisher's files, and the function that reads a folder of them."""

    description: str
    files: tuple[File, ...]
    read: Callable[[Path], Graph]


def _files(site: str, *names: str) -> tuple[File, ...]:
    return tuple(File(f"{site}/{name}") for name in names)


def _planetoid(description: str, name: str) -> Dataset:
    parts = "x", "tx", "allx", "y", "ty", "ally", "graph", "test.index"
    files = _files(_PLANETOID, *(f"ind.{name}.{part}" for part in parts))
    return Dataset(description, files, partial(readers.planetoid, name))


def _npz(description: str, site: str, stem: str) -> Dataset:
    return Dataset(description, _files(site, f"{stem}.npz"), partial(readers.npz, f"{stem}.npz"))


def _pyg(description: str, urls: list[str], reader: str, **options: Any) -> Dataset:
    return Dataset(description, tuple(map(File, urls)), partial(readers.pyg_class, reader, options))


def _platonov(description: str, name: str) -> Dataset:
    return _pyg(description, [f"{_PLATONOV}/{name}.npz"], "HeterophilousGraphDataset", name=name)


def _geom_gcn(description: str, stem: str, reader: str, **options: Any) -> Dataset:
    urls = [f"{_GEOM_GCN}/new_data/{stem}/out1_{part}.txt" for part in ("node_feature_label", "graph_edges")]
    urls += [f"{_GEOM_GCN}/splits/{stem}_split_0.6_0.2_{split}.npz" for split in range(10)]
    return _pyg(description, urls, reader, **options)


CATALOGUE = {
    "digits": Dataset("Handwritten digits joined to their nearest; needs no download", (), readers.digits),
    "cora": _planetoid("Citations among machine learning papers", "cora"),
    "citeseer": _planetoid("Citations among computer science papers", "citeseer"),
    "pubmed": _planetoid("Citations among papers on diabetes", "pubmed"),
    "photo": _npz("Photo goods bought together", _SHCHUR, "amazon_electronics_photo"),
    "computers": _npz("Computer goods bought together", _SHCHUR, "amazon_electronics_computers"),
    "coauthor-cs": _npz("Co-authors in computer science", _SHCHUR, "ms_academic_cs"),
    "coauthor-physics": _npz("Co-authors in physics", _SHCHUR, "ms_academic_phy"),
    "cora-full": _npz("The whole Cora citation graph", _BOJCHEVSKI, "cora"),
    "cora-ml": _npz("Cora's machine learning papers, with their full vocabulary", _BOJCHEVSKI, "cora_ml"),
    "dblp": _npz("Citations among papers in DBLP", _BOJCHEVSKI, "dblp"),
    "minesweeper": _platonov("A grid with hidden mines", "minesweeper"),
    "tolokers": _platonov("Crowd workers who shared a task", "tolokers"),
    "roman-empire": _platonov("Words of an article, labelled by syntactic role", "roman_empire"),
    "amazon-ratings": _platonov("Goods bought together, labelled by rating", "amazon_ratings"),
    "questions": _platonov("Users who answered each other's questions", "questions"),
    "actor": _geom_gcn("Actors named on the same Wikipedia page", "film", "Actor"),
    "cornell": _geom_gcn("Web pages of a university", "cornell", "WebKB", name="cornell"),
    "texas": _geom_gcn("Web pages of a university", "texas", "WebKB", name="texas"),
    "wisconsin": _geom_gcn("Web pages of a university", "wisconsin", "WebKB", name="wisconsin"),
    "wiki-cs": _pyg("Wikipedia articles on computer science", [_WIKI_CS], "WikiCS", is_undirected=True),
    "ogbn-arxiv": Dataset("Citations among arXiv papers, split by year", (File(_ARXIV),), readers.ogbn_arxiv),
}


def find(name: str) -> Dataset:
    if name not in CATALOGUE:
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(name.lower(), CATALOGUE, 1))
        raise InputError(f"There is no dataset {name!r}.{hint} The datasets are: {', '.join(CATALOGUE)}.")
    return CATALOGUE[name]
