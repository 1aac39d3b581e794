from dataclasses import replace

import pytest

from tflite_ops.convert import frontends


@pytest.fixture
def faulty_export(monkeypatch):
    """Makes the front end hand over `wrong` as the conversion of `source`."""
    export = frontends.export

    def install(source, wrong):
        monkeypatch.setattr(frontends, "export", lambda _, *rest: replace(export(source, *rest), model=wrong))

    return install
