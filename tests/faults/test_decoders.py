"""Every parser, on seeded damage to valid inputs. scripts/fuzz.py makes the same checks for far longer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.decoders import TARGETS, check_text

from blindalign.crypto.elias_fano import Code
from blindalign.errors import PeerError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
edits = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 4), st.binary(max_size=4)), max_size=4)
PIECES = ['"', '""', ",", ";", "\t", "\n", "\r", "\r\n", " ", "a", "é", "id", "\0", "x" * 31]


@pytest.mark.parametrize("name", TARGETS)
@seeded
@given(st.data(), edits)
def test_damaged_input_is_refused_or_read_consistently(name, data, edits):
    damaged = data.draw(st.sampled_from(TARGETS[name].samples))
    for place, dropped, noise in edits:
        at = place % (len(damaged) + 1)
        damaged = damaged[:at] + noise + damaged[at + dropped :]
    TARGETS[name].check(damaged)


@seeded
@given(st.binary(min_size=2, max_size=2), st.sampled_from(["id\n", "id,x\n", ""]), st.lists(st.sampled_from(PIECES)))
def test_any_mix_of_quotes_and_separators_is_refused_or_read_by_the_grammar(choices, header, pieces):
    check_text(choices + "".join([header, *pieces]).encode())


@pytest.mark.parametrize("unary,extra", [(0b10000000, 0), (0b11110000, 0), (0b10100001, 0), (0b10101000, 1)])
def test_a_list_with_too_few_or_many_values_or_one_out_of_range_is_refused(unary, extra):
    code = Code(3, 56)
    with pytest.raises(PeerError):
        code.decode(np.array([unary] + [0] * (code.nbytes - 1 + extra), np.uint8))
