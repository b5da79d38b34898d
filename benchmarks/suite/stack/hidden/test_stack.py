import pytest
from stack import Stack, StackEmpty, StackFull


def filled(*items, capacity=None):
    stack = Stack(capacity)
    for item in items:
        stack.push(item)
    return stack


def test_last_in_is_first_out():
    stack = filled(1, 2, 3)
    assert [stack.pop(), stack.pop(), len(stack)] == [3, 2, 1]


def test_peek_and_iteration_remove_nothing():
    stack = filled("a", "b", "c")
    assert stack.peek() == "c"
    assert list(stack) == list(stack) == ["c", "b", "a"]


def test_items_need_not_be_comparable():
    stack = filled(1, "a", {}, None)
    assert stack.pop() is None
    assert list(stack) == [{}, "a", 1]


@pytest.mark.parametrize("method", ["pop", "peek", "minimum"])
def test_an_empty_stack_refuses(method):
    with pytest.raises(StackEmpty) as caught:
        getattr(Stack(), method)()
    assert isinstance(caught.value, IndexError)


def test_a_full_stack_refuses_until_popped():
    stack = filled(1, 2, capacity=2)
    with pytest.raises(StackFull) as caught:
        stack.push(3)
    assert isinstance(caught.value, OverflowError)
    stack.pop()
    stack.push(4)
    assert list(stack) == [4, 1]


def test_capacity_zero_holds_nothing():
    with pytest.raises(StackFull):
        Stack(0).push(1)


def test_capacity_is_not_negative():
    with pytest.raises(ValueError):
        Stack(-1)


def test_minimum_follows_pops():
    stack = filled(3, 1, 1, 2)
    seen = []
    for _ in range(4):
        seen.append(stack.minimum())
        stack.pop()
    assert seen == [1, 1, 1, 3]


def test_push_all_takes_a_generator():
    stack = filled(0, capacity=3)
    stack.push_all(n for n in (1, 2))
    assert list(stack) == [2, 1, 0]


def test_push_all_pushes_all_or_none():
    stack = filled(0, capacity=3)
    with pytest.raises(StackFull):
        stack.push_all([1, 2, 3])
    assert list(stack) == [0]
