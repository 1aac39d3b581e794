"""The code in the manual runs. Pages that need a framework are tested with it."""

from pathlib import Path

import pytest
from converted import code_blocks


@pytest.mark.parametrize("page", ["running.md", "arrays.md", "segmenter.md"])
def test_page(page, monkeypatch, has_compiled_model):
    monkeypatch.chdir(Path(__file__).parents[1])
    blocks = [block for block in code_blocks(page) if has_compiled_model or "CompiledModel" not in block]
    assert blocks
    exec("\n".join(blocks), {})
