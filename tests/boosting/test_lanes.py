"""The vector instructions that the trees are built on."""

import numba
import numpy as np
from numpy.testing import assert_array_equal

from skmlx._kernels.lanes import if_bit, load_bytes, store, transpose


@numba.njit
def run(floats, small, bits, transposed, chosen):
    transpose(floats, 3, transposed)
    store(chosen, 0, if_bit(bits, load_bytes(small, 1), -1))


def test_transposing_and_choosing_by_bits_equal_numpy():
    floats, small = np.arange(320, dtype=np.float32), np.arange(220, 252, dtype=np.uint8)
    transposed, chosen = np.zeros((16, 16), np.float32), np.zeros(16, np.float32)
    run(floats, small, 0b1000_0000_0010_0011, transposed, chosen)
    assert_array_equal(transposed, floats.reshape(-1, 16)[3:19].T)
    is_set = np.isin(np.arange(16), [0, 1, 5, 15])
    assert_array_equal(chosen, np.where(is_set, small[16:].astype(int), -1))
