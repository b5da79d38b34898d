import pytest
from lru import LRUCache


def filled(keys):
    evicted = []
    cache = LRUCache(len(keys), on_evict=lambda key, value: evicted.append((key, value)))
    for key in keys:
        cache.put(key, key.upper())
    return cache, evicted


def test_the_oldest_entry_is_evicted():
    cache, evicted = filled("ab")
    cache.put("c", "C")
    assert (cache.keys(), len(cache), evicted) == (["b", "c"], 2, [("a", "A")])


def test_get_is_a_use():
    cache, _ = filled("abc")
    assert cache.get("a") == "A"
    cache.put("d", "D")
    assert cache.keys() == ["c", "a", "d"]


def test_replacing_is_a_use_and_no_eviction():
    cache, evicted = filled("ab")
    cache.put("a", "new")
    assert (cache.keys(), cache.peek("a"), evicted) == (["b", "a"], "new", [])


def test_peek_and_in_leave_no_trace():
    cache, _ = filled("ab")
    assert (cache.peek("a"), cache.peek("z", 7)) == ("A", 7)
    assert "a" in cache
    assert "z" not in cache
    assert (cache.keys(), cache.hits, cache.misses) == (["a", "b"], 0, 0)


def test_hits_and_misses_are_counted():
    cache, _ = filled("ab")
    assert [cache.get("a"), cache.get("y"), cache.get("z", 7)] == ["A", None, 7]
    assert (cache.hits, cache.misses, len(cache)) == (1, 2, 2)


def test_none_is_a_value():
    cache = LRUCache(1)
    cache.put("a", None)
    assert cache.get("a", "default") is None
    assert cache.hits == 1
    assert cache.remove("a") is True


def test_remove_makes_room_without_eviction():
    cache, evicted = filled("ab")
    assert [cache.remove("b"), cache.remove("b")] == [True, False]
    cache.put("c", "C")
    assert (cache.keys(), evicted) == (["a", "c"], [])


def test_shrinking_evicts_oldest_first():
    cache, evicted = filled("abcd")
    cache.get("a")
    cache.resize(1)
    assert evicted == [("b", "B"), ("c", "C"), ("d", "D")]


def test_growing_makes_room():
    cache, evicted = filled("a")
    cache.resize(2)
    cache.put("b", "B")
    assert (cache.keys(), evicted) == (["a", "b"], [])


def test_the_entry_is_gone_when_the_callback_runs():
    present = []
    cache = LRUCache(1, lambda key, value: present.append(key in cache))
    cache.put("a", 1)
    cache.put("b", 2)
    assert present == [False]


def test_a_capacity_below_one_is_refused():
    with pytest.raises(ValueError):
        LRUCache(0)
    cache, _ = filled("ab")
    with pytest.raises(ValueError):
        cache.resize(0)
    cache.put("c", "C")
    assert cache.keys() == ["b", "c"]
