import pytest
import torch


@pytest.fixture(autouse=True)
def repeatable():
    # On more threads, which of two writes to a cell PyTorch's unpool keeps is left to chance.
    torch.set_num_threads(1)
    torch.manual_seed(0)
