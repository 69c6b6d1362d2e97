"""What the examples in docstrings may use without importing it."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import tensorbn as tbn


@pytest.fixture(scope="session", autouse=True)
def _names_in_examples(doctest_namespace):
    doctest_namespace.update(tbn=tbn, np=np, pd=pd, jax=jax, jnp=jnp)
