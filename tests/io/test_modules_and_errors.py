"""A hit's module, its own errors, and a time that may be missing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitsieve import Hits, InputError, read, write
from hitsieve.api.run import _fingerprint
from hitsieve.io import ReadOptions

BASIC = dict(x=[1.0, 2.0, 3.0], y=[0.0] * 3, z=[0.0] * 3, layer_id=[1, 2, 3])


def hits_of(source, **options):
    (event,) = read(source, options=ReadOptions(**options))
    return event.hits


@pytest.fixture(params=["memory", "csv", "parquet"])
def stored(request, tmp_path):
    def store(**columns):
        frame, path = pd.DataFrame(BASIC | columns), tmp_path / f"hits.{request.param}"
        if request.param == "memory":
            return frame
        getattr(frame, f"to_{request.param}")(path)
        return path

    return store


@pytest.mark.parametrize("name", ["module_id", "Module", "surface_id"])
def test_modules_with_an_empty_cell(stored, name):
    large = 2**59 + 1
    assert hits_of(stored(**{name: pd.array([large, None, 0], "Int64")})).module_id.tolist() == [large, -1, 0]


def test_a_named_module_has_one_number_everywhere(stored):
    first, second = (hits_of(stored(module=names)).module_id for names in (["M 1", "3-4", None], ["7", "m1", "3-4"]))
    assert (first[2], second[0]) == (-1, 7)
    assert (
        first[:2].tolist()
        == second[1:].tolist()
        == Hits([0] * 2, [0] * 2, [0] * 2, [0] * 2, module_id=["M1", "3-4"]).module_id.tolist()
    )
    assert len({*first, *second}) == 4


@given(st.lists(st.none() | st.text(max_size=5) | st.floats() | st.integers(-9, 9), min_size=3, max_size=3))
def test_no_module_column_fails_a_table(cells):
    assert len(hits_of(BASIC | {"module": cells}).module_id) == 3


def test_a_column_that_only_has_the_name_is_passed_over():
    assert hits_of(BASIC | {"module": [[1], [], [2, 3]]}).module_id is None
    assert hits_of({name: [cells] for name, cells in BASIC.items()} | {"module": [[4, 5]]}).module_id is None
    assert hits_of(BASIC | {"module": [4, 5, 6]}, columns={"layer_id": "module"}).module_id is None


def test_errors_are_scaled_and_saved_with_modules_and_missing_times(stored, tmp_path):
    columns = {"u_err": [1, None, 0], "v_err [um]": [5, 5, 5], "t": [20, None, 30], "t_err": [10, None, 10]}
    write(hits_of(stored(**columns, module=[4, 5, 6]), units="cm,ps"), tmp_path / "a-hits.parquet")
    hits = hits_of(tmp_path / "a-hits.parquet")
    expected = {"u_err": [10, 0, 0], "v_err": [0.005] * 3, "t_err": [0.01, 0, 0.01]}
    assert {name: column.tolist() for name, column in hits.extras.items()} == expected
    np.testing.assert_array_equal(hits.t, [0.02, np.nan, 0.03])
    assert hits.module_id.tolist() == [4, 5, 6]


def test_no_time_at_all_and_values_that_cannot_be(stored):
    assert hits_of(stored(t=[None] * 3)).t is None
    with pytest.raises(InputError, match="'t' is infinite in row 1"):
        hits_of(stored(t=[0, np.inf, 0]))
    with pytest.raises(InputError, match="'u_err' is negative in row 2"):
        hits_of(stored(u_err=[0, 1, -1]))
    assert not hits_of(stored(u_err=[0, 1, -1]), columns={"u_err": "none"}).extras


def test_a_run_with_other_modules_or_errors_is_another_run():
    changes = [{}, {"module_id": [1, 2, 3]}, {"module_id": [1, 2, 4]}, {"u_err": [1, 2, 3]}, {"v_err": [1, 2, 3]}]
    assert len({_fingerprint([hits_of(BASIC | change)], ReadOptions()) for change in changes}) == len(changes)
