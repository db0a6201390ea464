"""Launching a CUDA binary on torch tensors through the driver API."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from cuda.bindings import driver  # pyright: ignore[reportAttributeAccessIssue]

from .compiler import BLOCK_SIZE, ENTRY_NAME, ParameterTypes


def get_parameter_types(arguments: Sequence[Any]) -> ParameterTypes:
    """Return the types of `arguments`, which are contiguous tensors or integers."""
    return tuple(
        ("int64", 0)
        if isinstance(argument, int)
        else (str(argument.dtype).removeprefix("torch."), argument.ndim)
        for argument in arguments
    )


class Launcher:
    """A kernel and its packed arguments. numba's launcher would pack all of them again for each launch."""

    def __init__(self, binary: bytes, device_index: int, arguments: Sequence[Any]) -> None:
        self._function = _load_function(binary, device_index)
        packed_arguments = [_pack_argument(argument) for argument in arguments]
        self._words = np.concatenate(packed_arguments, dtype=np.int64)
        self._word_addresses = self._words.ctypes.data + 8 * np.arange(len(self._words))
        self._parameter_address = self._word_addresses.ctypes.data
        self._words_by_argument = np.split(self._words, np.cumsum([len(words) for words in packed_arguments]))

    def launch(self, thread_count: int, stream: int, arguments: dict[int, Any]) -> None:
        """Replace the `arguments` at the given positions, and queue the kernel on `stream`."""
        for position, argument in arguments.items():
            self._words_by_argument[position][:] = _pack_argument(argument)
        grid, block = (-(-thread_count // BLOCK_SIZE), 1, 1), (BLOCK_SIZE, 1, 1)
        _call_driver(
            driver.cuLaunchKernel, self._function, *grid, *block, 0, stream, self._parameter_address, 0
        )


def _pack_argument(argument: Any) -> list[int]:
    """Return the 64-bit words of an argument. An array starts with two pointers that CUDA does not use."""
    if isinstance(argument, int):
        return [argument]
    item_size = argument.element_size()
    strides = [item_size * stride for stride in argument.stride()]
    return [0, 0, argument.numel(), item_size, argument.data_ptr(), *argument.shape, *strides]


@functools.cache
def _load_function(binary: bytes, device_index: int) -> Any:
    """Load `binary` on the current GPU, which must be `device_index`."""
    (module,) = _call_driver(driver.cuModuleLoadData, binary)
    return _call_driver(driver.cuModuleGetFunction, module, ENTRY_NAME.encode())[0]


def _call_driver(function: Any, *arguments: Any) -> list[Any]:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"{function.__name__} failed with {status.name}.")
    return results
