from hypothesis import given
from hypothesis import strategies as st

from et_perfetto.backends.xnnpack.taken_bytes import TakenBytes


@given(st.data(), st.integers(1, 23))
def test_it_gives_the_bytes_of_all_that_is_live_in_those_layers(data, layer_count):
    lifetimes = st.tuples(*[st.integers(0, layer_count - 1)] * 2).map(sorted)
    taken, placed = TakenBytes(layer_count), []
    for start, size, (first, last) in data.draw(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 9), lifetimes))):
        expected = {byte for own, born, dies in placed if born <= last and first <= dies for byte in own}
        assert {byte for edges in taken.during(first, last) for byte in range(*edges)} == expected
        taken.add(start, start + size, first, last)
        placed.append((range(start, start + size), first, last))
