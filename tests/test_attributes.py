"""Attributes that no installable release writes any more, but that published models carry."""

import numpy as np
import pytest
from programs import op, write_model

import oarlock

# Paddle 2.3 and 2.4 put these on every softplus.
NO_FUSION = {
    "fuse_activation_type": b"",
    "fuse_activation_alpha": 0.0,
    "fuse_activation_beta": 0.0,
    "fuse_activation_scale": 1.0,
}


def load_softplus(folder, **attributes):
    softplus = op("softplus", {"X": "x"}, {"Out": "y"}, **NO_FUSION | attributes)
    return oarlock.load(write_model(folder, {"x": ("float32", [-1])}, [softplus], ["y"]))


def test_a_fusion_that_is_switched_off_is_harmless(tmp_path):
    x = np.float32([-1, 0, 2])
    np.testing.assert_allclose(load_softplus(tmp_path).run(x)[0], np.log1p(np.exp(x)), rtol=1e-6)


@pytest.mark.parametrize(("name", "value"), [("fuse_activation_type", b"tanh"), ("fuse_activation_scale", 2.0)])
def test_a_fusion_that_is_switched_on_is_refused(tmp_path, name, value):
    with pytest.raises(oarlock.UnsupportedError, match=name):
        load_softplus(tmp_path, **{name: value})
