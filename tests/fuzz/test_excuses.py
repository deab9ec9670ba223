"""What the checker says of one line excuses it on the lines that derive from that one alone."""

import pytest

from .checking import Verdict
from .excuses import Excuses
from .programs import Program

LINES = """def p0(x0, x1):
    v1 = opaque(x0)
    reveal_type(v1)
    v2 = v1 + x1
    reveal_type(v2)
    v3: Tensor[F32, 3] = v2
    v4 = v3
    reveal_type(v4)
    v5 = v4 @ x1
    v6 = x0 @ x1
    v7 = [x0]
    remember(v7, x1)
    v8 = v7[-1]
    reveal_type(v8)""".splitlines()
REVEALED = {2: "Any", 4: "Any", 7: "Tensor[F32, Literal[3]]", 13: "Tensor[F32, A]"}


def excuses(**said):
    return Excuses(Program("p0", LINES, [], [], {}, False, []), Verdict(REVEALED, **said))


@pytest.mark.parametrize("kind", ["errors", "unchecked"])
def test_a_lost_shape_excuses_raises_until_a_shape_is_exact_again(kind):
    lost = excuses(**{kind: {1: ["lost"]}})
    assert [n for n in (1, 3, 8, 9, 12) if lost.cover_raise([n])] == [1, 3]


def test_a_listed_claim_excuses_the_type_that_it_gave():
    claimed = excuses(unchecked={5: ["left to run time: Any must be (3,)"]})
    assert [n for n in REVEALED if claimed.follow_open_claim([n])] == [7]


def test_a_container_derives_from_each_call_that_it_is_given_to():
    claimed = excuses(unchecked={11: ["remember: left to run time: the list may change"]})
    assert [n for n in REVEALED if claimed.follow_open_claim([n])] == [13]


def test_what_an_op_checks_when_it_runs_excuses_no_false_type():
    checked = excuses(unchecked={3: ["add (+) of (int,) and (3,): left to run time: int must fit"]})
    assert checked.cover_raise([3])
    assert not checked.follow_open_claim([4])
