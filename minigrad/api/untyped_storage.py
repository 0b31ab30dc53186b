"""What `Tensor.untyped_storage` returns, from which libraries read how much memory is in use."""

import numpy as np

from ..ops.primitives import Array


class UntypedStorage:
    """The memory that a tensor's elements lie in. All views of one tensor have the same."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def nbytes(self) -> int:
        """Its size in bytes."""
        low, high = np.lib.array_utils.byte_bounds(self._array)
        return high - low

    def data_ptr(self) -> int:
        """The address at which it starts."""
        return np.lib.array_utils.byte_bounds(self._array)[0]

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.nbytes()
