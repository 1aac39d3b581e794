"""The code in the manual runs. Pages that need a framework are tested with it."""

from pathlib import Path

import pytest
from converted import code_blocks


@pytest.mark.parametrize("page", ["running.md", "arrays.md", "segmenter.md"])
def test_page(page, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    blocks = code_blocks(page)
    assert blocks
    exec("\n".join(blocks), {})
