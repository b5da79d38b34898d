import json
import zlib
from contextlib import closing, contextmanager

import pytest
from kv.cli import main
from kv.records import CorruptLog, decode, encode
from kv.store import Store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.kv"


@pytest.fixture
def store(path):
    with closing(Store(path)) as opened:
        yield opened


def contents(store):
    return {key: store.get(key) for key in store.keys("")}


def on_disk(path):
    """Open a copy, as after a crash, since the store itself may still be open."""
    copy = path.with_name("copy")
    copy.write_bytes(path.read_bytes())
    with closing(Store(copy)) as reopened:
        return contents(reopened)


def count_records(path):
    return len(decode(path.read_bytes())[0])


def holds_only_good_records(path):
    try:
        return decode(path.read_bytes())[1] == path.stat().st_size
    except CorruptLog:
        return False


def flipped(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


@contextmanager
def undone(store, error=ZeroDivisionError):
    with pytest.raises(error), store.transaction():
        yield
        raise error


def test_the_record_format():
    assert encode(b"abc") == b"\0\0\0\3" + zlib.crc32(b"abc").to_bytes(4, "big") + b"abc"
    assert decode(encode(b"abc") + encode(b"")) == ([b"abc", b""], 19)
    assert decode(b"") == ([], 0)


def test_a_damaged_last_record_is_left_out():
    data = encode(b"one") + encode(b"two")
    for size in range(11, 22):
        assert decode(data[:size]) == ([b"one"], 11)
    assert decode(flipped(data, -1)) == ([b"one"], 11)


def test_earlier_damage_is_corruption():
    with pytest.raises(CorruptLog) as caught:
        decode(encode(b"one") + flipped(encode(b"two"), -1) + b"\0")
    assert caught.value.offset == 11


def test_each_change_is_one_record_on_disk_at_once(store, path):
    for key in ("b", "a\n\u00e9", "", "ab"):
        store.set(key, {"key": key})
    assert [store.delete("b"), store.delete("b")] == [True, False]
    assert store.keys() == ["", "a\n\u00e9", "ab"]
    assert store.keys("a") == ["a\n\u00e9", "ab"]
    assert on_disk(path) == {key: {"key": key} for key in ("", "a\n\u00e9", "ab")}
    assert count_records(path) == 5


def test_none_is_a_value(store, path):
    with store.transaction():
        store.set("a", None)
        assert [store.get("a", 1), store.get("b", 1)] == [None, 1]
    assert on_disk(path) == {"a": None}
    assert store.delete("a") is True


def test_values_read_the_same_before_and_after_reopening(store, path):
    store.set("a", {1: (2, 3)})
    assert contents(store) == on_disk(path) == {"a": {"1": [2, 3]}}


def test_values_are_not_shared(store):
    value = {"list": [1]}
    with store.transaction():
        store.set("a", value)
        value["list"].append(2)
        store.get("a")["list"].append(3)
    store.get("a")["list"].append(4)
    assert store.get("a") == {"list": [1]}


def test_bad_keys_and_values_are_refused_at_once(store, path):
    with store.transaction():
        store.set("a", 1)
        for key, value in [("a", {1, 2}), ("b", [b"bytes"]), (1, 1)]:
            with pytest.raises(TypeError):
                store.set(key, value)
    assert contents(store) == on_disk(path) == {"a": 1}


def test_a_transaction_is_seen_at_once_and_written_at_its_end(store, path):
    store.set("a", 1)
    with store.transaction():
        store.delete("a")
        with store.transaction():
            store.set("b", 2)
        assert contents(store) == {"b": 2}
        assert on_disk(path) == {"a": 1}
    assert (on_disk(path), count_records(path)) == ({"b": 2}, 2)


def test_undoing_an_inner_transaction_keeps_the_outer(store, path):
    store.set("gone", 0)
    with store.transaction():
        store.set("a", 1)
        store.delete("gone")
        with undone(store):
            store.set("gone", 2)
            store.delete("a")
        store.set("b", 3)
    assert contents(store) == on_disk(path) == {"a": 1, "b": 3}


def test_undoing_an_outer_transaction_undoes_the_inner(store, path):
    store.set("a", 1)
    with undone(store), store.transaction():
        store.set("a", 2)
    with undone(store, SystemExit):
        store.set("a", 3)
    store.set("b", 4)
    assert contents(store) == on_disk(path) == {"a": 1, "b": 4}


def test_nothing_to_commit_appends_nothing(store, path):
    store.set("a", 1)
    with store.transaction():
        store.delete("missing")
        with undone(store):
            store.set("b", 2)
    assert count_records(path) == 1


def test_work_goes_on_after_a_crash(path):
    with closing(Store(str(path))) as store:
        store.set("a", 1)
        good = path.stat().st_size
        with store.transaction():
            store.set("a", 2)
            store.set("b", "x" * 100)
    data = path.read_bytes()
    for damaged in (data[: good + 3], data[: good + 8], data[:-1], flipped(data, -1)):
        path.write_bytes(damaged)
        with closing(Store(path)) as store:
            assert contents(store) == {"a": 1}
            store.set("c", 3)
        assert holds_only_good_records(path)
        assert on_disk(path) == {"a": 1, "c": 3}


def test_a_corrupt_file_is_left_alone(path):
    with closing(Store(path)) as store:
        store.set("a", 1)
        store.set("b", 2)
    damaged = flipped(path.read_bytes(), 4)
    path.write_bytes(damaged)
    with pytest.raises(CorruptLog):
        Store(path)
    assert main([str(path), "set", "c", "3"]) == 3
    assert path.read_bytes() == damaged


def test_compact_drops_history_and_work_goes_on(store, path):
    for key in ("a", "a", "forgotten"):
        store.set(key, 1)
    store.delete("forgotten")
    store.compact()
    assert count_records(path) == 1
    assert b"forgotten" not in path.read_bytes()
    store.set("b", 2)
    assert on_disk(path) == {"a": 1, "b": 2}


def test_compact_is_refused_in_a_transaction(store):
    with store.transaction(), pytest.raises(RuntimeError):
        store.compact()


def test_the_command_line(path, capsys):
    for text in ('{"a": ["b"]}', "null"):
        assert main([str(path), "set", "key", text]) == 0
        assert main([str(path), "get", "key"]) == 0
        assert json.loads(capsys.readouterr().out) == json.loads(text)
    assert main([str(path), "delete", "key"]) == 0
    assert on_disk(path) == {}


def test_the_command_line_returns_its_failures(path, capsys):
    for words, code in [
        ("get a", 1),
        ("delete a", 1),
        ("set a {", 2),
        ("set a", 2),
        ("drop a", 2),
        ("", 2),
    ]:
        assert main([str(path), *words.split()]) == code
        printed = capsys.readouterr()
        assert printed.err
        assert not printed.out
