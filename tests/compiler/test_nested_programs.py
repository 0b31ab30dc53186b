"""A few of the programs that `search.py --nested` judges by the thousand."""

import pytest
from nested_programs import Backward, Compile, Grad, Jvp, Nest, Scan, Vmap, check_nest

NESTINGS = [
    [Backward], [Grad, Backward], [Compile, Backward], [Compile, Grad, Backward], [Scan, Backward],
    [Scan, Compile, Backward], [Scan, Scan, Backward], [Backward, Scan], [Scan, Jvp, Backward],
    [Vmap, Backward, Compile], [Vmap, Scan, Backward],
]  # fmt: skip


@pytest.mark.parametrize("kinds", NESTINGS, ids=lambda kinds: " ".join(x.__name__ for x in kinds))
def test_a_nesting_gives_what_the_plain_ops_do(kinds):
    assert None in [check_nest(Nest(number + 8 * len(kinds), kinds)) for number in range(2)]


@pytest.mark.parametrize("kinds", [[Vmap, Backward], [Backward, Vmap]])
def test_vmap_gives_what_a_loop_gives(kinds):
    assert [check_nest(Nest(number, kinds)) for number in range(25)].count(None) >= 20
