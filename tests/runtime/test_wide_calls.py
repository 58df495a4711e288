"""The verifier's work on one call grows in step with its arguments."""

import builders
from executorch.exir import schema

import et_perfetto
from et_perfetto.verify.state import State


def test_results_on_their_own_arguments_are_not_checked_against_all_others(tmp_path, monkeypatch):
    count, lookups, bindings_here = 200, [], State.bindings_here
    monkeypatch.setattr(State, "bindings_here", lambda *given: lookups.append(1) or bindings_here(*given))
    arguments, results = list(range(count)), list(range(count, 2 * count))
    values = [builders.tensor(16 * index, 16) for index in arguments * 2]
    values += [schema.TensorList(arguments), schema.TensorList(results)]
    calls = [("aten::_foreach_neg", [2 * count], 2 * count + 1)]
    path = tmp_path / "foreach.pte"
    path.write_bytes(builders.single(values, calls, arenas=[16 * count], inputs=arguments, outputs=results))
    with et_perfetto.load(path) as trace:
        assert len(trace.query("SELECT * FROM et_conflicts")) == count
    assert len(lookups) < 10 * count
