"""`Frozen` writes its own `__init__`, which must take what a dataclass's would."""

import inspect
from dataclasses import field, replace

import pytest

from oarlock.frozen import Frozen


class Base(Frozen, kw_only=True):
    layout: str = "first"


class Derived(Base):
    size: int
    notes: list = field(default_factory=list, compare=False, repr=False)

    def __post_init__(self):
        self.notes.append("made")


def test_each_class_takes_its_own_fields():
    assert Base().layout == "first"
    assert list(inspect.signature(Derived).parameters) == ["size", "notes", "layout"]
    assert repr(replace(Derived(3), layout="last")) == "Derived(layout='last', size=3)"
    with pytest.raises(TypeError, match=r"Derived\.__init__"):
        Derived(3, [], "last")


def test_a_factory_serves_each_instance_before_post_init():
    assert [Derived(1).notes, Derived(1).notes, Derived(1, ["given"]).notes] == [["made"], ["made"], ["given", "made"]]


def test_instances_compare_by_value():
    assert {Derived(1), Derived(1, ["other"]), Derived(2), Base()} == {Derived(1), Derived(2), Base()}
