"""A course in which you build an autograd engine of your own, and train a network on it.

`write` makes the course's folder, as the command `minigrad course` does. `check` checks one step or
rule of it. Everything here needs only NumPy, and all but `grade` also works in a browser.
"""

from .checks import check
from .digits import load_digits
from .folder import write, write_solutions
from .grading import grade
from .result import Result

__all__ = ["Result", "check", "grade", "load_digits", "write", "write_solutions"]
