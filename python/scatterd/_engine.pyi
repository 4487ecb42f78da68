from typing import Any

class InputError(ValueError): ...

class Array:
    dtype: str
    shape: list[int]
    on_device: bool
    cl_mem: int
    def __buffer__(self, flags: int, /) -> memoryview: ...

class Reducer:
    device: str
    cl_context: int
    def __init__(self, config: str, folder: str, /) -> None: ...
    @staticmethod
    def from_file(path: str, /) -> Reducer: ...
    def reduce(
        self,
        chunks: list[Any],
        encoding: str,
        shape: tuple[int, ...] | None,
        dtype: str,
        monitors: list[float],
        on_device: bool,
        /,
    ) -> tuple[dict[str, Array], dict[int, str]]: ...
