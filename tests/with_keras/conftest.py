import keras as keras_3
import pytest
import tf_keras

from tflite_ops.keras import current, legacy


@pytest.fixture(params=[keras_3, tf_keras], ids=["keras3", "tf-keras"])
def keras(request):
    request.param.utils.set_random_seed(0)
    return request.param


@pytest.fixture
def ours(keras):
    """Our layers for the Keras under test."""
    return legacy if keras is tf_keras else current


@pytest.fixture(autouse=True)
def seed():
    keras_3.utils.set_random_seed(0)
