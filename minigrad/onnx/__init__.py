"""Writing a model as an ONNX file, which other languages and runtimes can run.

In reading order: `tracing` writes down the NumPy calls of one run, and `loops` its loops. `probing`
makes runs at several sizes, which `sizes` compares to learn which numbers follow the input's shape,
while `watching` makes sure that no other size would differ. `translations` says each call in ONNX.
"""

from .exporting import OperatorExportTypes, TrainingMode, export
from .steps import ExportError

__all__ = ["ExportError", "OperatorExportTypes", "TrainingMode", "export"]
