"""Records: their storage in arrays, and their serialization."""

import pickle
from typing import Annotated

import cloudpickle
import numpy as np
import pytest
from chassis_gym.dynamics.compiled import (
    Array,
    FloatArray,
    Quad,
    Record,
    as_array,
    compile_kernel,
    get_record,
    inline,
)


class Inner(Record):
    loads: Quad
    count: int


class Outer(Record):
    scale: float
    inner: Inner
    gains: Annotated[FloatArray, Array(2, 3)]


def test_fields_write_only_their_slots_of_the_batch():
    rows = np.zeros((3, Outer.slot_count))
    record = get_record(Outer, rows, 1).assign(scale=2.0, gains=np.arange(6).reshape(2, 3))
    record.inner.loads = [5, 6, 7, 8]
    assert rows[1].tolist() == [2, 5, 6, 7, 8, 0, 0, 1, 2, 3, 4, 5]
    assert not rows[[0, 2]].any()
    record.inner.count = -7
    assert Outer.view_columns(rows).inner.count.tolist() == [0, -7, 0]


def test_assignment_to_an_unknown_field_raises():
    with pytest.raises(AttributeError, match="scael"):
        Outer().assign(scael=1.0)


def evaluate_compiled_spring(spring_class):
    def evaluate_spring(rows):
        return get_record(spring_class, rows, 0).compute_force(0.5)

    kernel = compile_kernel(evaluate_spring, "a spring", spring_class)
    return kernel(as_array(spring_class().assign(stiffness=4.0))[None])


def test_record_class_pickles_by_value_after_compilation():
    class Spring(Record):
        stiffness: float

        @inline
        def compute_force(self, travel):
            return -self.stiffness * travel

    assert evaluate_compiled_spring(Spring) == -2.0
    payload = cloudpickle.dumps(Spring)
    assert b"numba" not in payload
    assert evaluate_compiled_spring(pickle.loads(payload)) == -2.0
