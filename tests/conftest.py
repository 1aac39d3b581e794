import importlib.metadata
import importlib.util
import os
from pathlib import Path

import commands
import pytest
from running import WAYS

SHARED = Path(__file__).resolve().parents[2] / "shared"
RUNTIME_PACKAGES = {
    "litert": "ai_edge_litert",
    "tflite_runtime": "tflite_runtime",
    "tensorflow": "tensorflow",
}


def pytest_addoption(parser):
    parser.addoption("--runtime", choices=RUNTIME_PACKAGES, default="litert", help="the runtime to test on")


@pytest.fixture(scope="session")
def runtime(request):
    """The name of the runtime under test, as `tflite_ops.Interpreter` takes it."""
    name = request.config.getoption("--runtime")
    assert importlib.util.find_spec(RUNTIME_PACKAGES[name]), f"{RUNTIME_PACKAGES[name]} is not installed"
    return name


@pytest.fixture(scope="session")
def has_compiled_model():
    """Whether the installed LiteRT takes our accelerator."""
    return tuple(map(int, importlib.metadata.version("ai-edge-litert").split(".")[:2])) >= (2, 3)


@pytest.fixture(params=WAYS)
def way(request):
    """Each way into the kernels, as `running.load` takes it."""
    return request.param


@pytest.fixture(scope="session")
def shared():
    """The folder of outside models and cases, which lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the outside test data (../shared) is not beside this checkout")
    return SHARED


@pytest.fixture
def cli(runtime, capfd, tmp_path, monkeypatch):
    """Runs a command in a new folder: see `commands.prepare`."""
    monkeypatch.chdir(tmp_path)
    return commands.prepare(runtime, capfd)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and "could not import" in str(report.longrepr):
        report.outcome = "failed"
    return report
