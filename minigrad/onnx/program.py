"""What `export` returns."""

from __future__ import annotations

from ..serialization import File, write_file


class ONNXProgram:
    """An exported model, whose file's bytes are `contents`."""

    def __init__(self, contents: bytes) -> None:
        self.contents = contents

    def save(self, destination: File) -> None:
        """Write the ONNX file to `destination`, a path or an open binary file."""
        write_file(destination, self.contents)
