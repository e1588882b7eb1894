import os

import pytest

from mmdg.datasets import cache


@pytest.fixture
def scan(tree, monkeypatch):
    """Scans a folder of text files. Gives the results, and the names of the files that were really read."""
    monkeypatch.setenv("MMDG_CACHE", str(tree.root / "cache"))

    def run(folder="data"):
        read, files = [], sorted((tree.root / folder).iterdir())
        results = cache.scan_files(
            "text", tree.root / folder, files, lambda p: read.append(p.name) or p.read_text()
        )
        return results, sorted(read)

    return run


def test_only_new_and_changed_files_are_scanned(tree, scan):
    tree.text("data/a", "1")
    changed = tree.text("data/b", "2")
    assert scan() == (["1", "2"], ["a", "b"])
    assert scan() == (["1", "2"], [])
    changed.write_text("3")
    os.utime(changed, (1, 1))
    tree.text("data/c", "4")
    assert scan() == (["1", "3", "4"], ["b", "c"])


def test_a_damaged_or_unwritable_cache_costs_only_time(tree, scan, monkeypatch):
    tree.text("data/a", "1")
    scan()
    (store,) = cache.cache_folder().iterdir()
    store.write_text('{"cut')
    assert scan() == (["1"], ["a"])
    monkeypatch.setenv("MMDG_CACHE", str(store))  # a file, so no folder can be made in it
    assert scan() == (["1"], ["a"])


def test_the_oldest_scans_make_room(tree, scan, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 1500)
    tree.text("old/a", "x" * 1000)
    tree.text("new/a", "y" * 1000)
    scan("old")
    os.utime(next(cache.cache_folder().iterdir()), (1, 1))
    scan("new")
    assert (scan("new")[1], scan("old")[1]) == ([], ["a"])
