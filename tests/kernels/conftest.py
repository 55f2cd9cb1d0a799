import pytest


@pytest.fixture(autouse=True)
def on_each_instruction_set(isa):
    pass
