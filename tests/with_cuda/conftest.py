import pytest
from with_cuda import stand_ins


class Torch:
    def __init__(self, monkeypatch):
        import torch

        self.torch, self.array_type, self.device = torch, torch.Tensor, "cuda"
        if stand_ins.is_emulated():
            stand_ins.pretend_torch(monkeypatch)
            self.device = "cpu"

    def put(self, host):
        return self.torch.tensor(host, device=self.device)

    def get(self, array):
        return array.cpu().numpy().copy()

    def zeros(self, shape, dtype):
        return self.torch.zeros(shape, dtype=getattr(self.torch, dtype), device=self.device)

    def other_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())


class CuPy:
    def __init__(self, monkeypatch):
        if stand_ins.is_emulated():
            stand_ins.pretend_cupy(monkeypatch)
        import cupy

        self.cupy, self.array_type, self.put, self.zeros = cupy, cupy.ndarray, cupy.array, cupy.zeros

    def get(self, array):
        return array.get()

    def other_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)


@pytest.fixture(params=[Torch, CuPy], ids=["torch", "cupy"])
def gpu(request, monkeypatch):
    """Makes and reads a framework's arrays on the device, be it real or emulated."""
    return request.param(monkeypatch)


@pytest.fixture
def torch_gpu(monkeypatch):
    return Torch(monkeypatch)
