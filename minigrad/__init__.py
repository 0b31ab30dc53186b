"""A small autograd framework over NumPy, spelled like PyTorch."""

# This file gathers the public names. Type checkers take an import for public only if it is written
# `import *`, or `import name as name`.
# ruff: noqa: F403, F405

import typing as _typing
from importlib.util import find_spec as _find_spec
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from numpy import broadcast_shapes as broadcast_shapes
from numpy import dtype as dtype
from numpy import newaxis as newaxis

from . import autograd as autograd
from . import nn as nn
from . import optim as optim
from . import utils as utils
from .api.call_marks import marked_among as _marked_among
from .api.creation import *
from .api.devices import device as device
from .api.einsum import einsum as einsum
from .api.functions import *
from .api.generator import *
from .api.of_methods import *
from .api.printing import set_printoptions as set_printoptions
from .api.public import Tensor as Tensor
from .api.random_tensors import *
from .compat.paths import add_paths as _add_paths
from .core.dtypes import *
from .core.dtypes import boolean as _boolean
from .core.grad_mode import *
from .on_demand import on_demand as _on_demand
from .threads import get_num_threads as get_num_threads
from .threads import set_num_threads as set_num_threads

if _typing.TYPE_CHECKING:
    from . import distributions as distributions
    from . import func as func
    from . import linalg as linalg
    from . import onnx as onnx
    from . import vision as vision
    from .compat.added import *
    from .compiler.entry import *
    from .compiler.scan import scan as scan
    from .func import vmap as vmap
    from .linalg import pinv as _pinv
    from .serialization import load as load
    from .serialization import save as save

    pinverse = _pinv
else:  # A checker that saw this `__getattr__` would accept any name.
    __getattr__, __dir__ = _on_demand(
        globals(),
        distributions="",
        func="vmap",
        linalg="linalg pinverse",
        onnx="",
        serialization="load save",
        vision="",
        **{"compiler.entry": "compile CompileError EagerWarning", "compiler.scan": "scan"},
    )
__version__ = "0.4.0"

# Without the folder `compiler/`, NumPy does all of the work. Importing it loads no LLVM.
if _find_spec(".compiler", __name__):
    from . import compiler as compiler

    compiler.set_stance("default")

globals().update(_marked_among(globals(), "api.functions", "api.einsum", but=["cat", "where"]))
_add_paths(__name__)  # `cuda`, `backends.cudnn`, `nn.parallel`: what does nothing on a CPU.

half, float, double = float16, float32, float64
bool, short, int, long = _boolean, int16, int32, int64
concat, concatenate, Size = cat, cat, tuple
asarray, row_stack, trapz = as_tensor, vstack, trapezoid
