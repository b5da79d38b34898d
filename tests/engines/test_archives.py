import gzip
import io
import tarfile
import tracemalloc
from pathlib import Path

import pytest

from orchestrator.engines import archives
from orchestrator.engines.base import ExportTooLargeError
from orchestrator.engines.transfer import copy_members
from orchestrator.errors import EngineError, StorageError

WANTED = "out/transcript.jsonl"


def entry(name=WANTED, content=b"", style=tarfile.PAX_FORMAT, **fields):
    member = tarfile.TarInfo(name)
    for field, value in ({"size": len(content)} | fields).items():
        setattr(member, field, value)
    return member.tobuf(style) + content + bytes(-len(content) % 512)


def copied(folder, *entries):
    (folder / "run").mkdir()
    (folder / "out.tgz").write_bytes(gzip.compress(b"".join(entries) + bytes(1024), 1))
    copy_members(folder / "out.tgz", {WANTED: folder / "run" / "transcript"})
    files = [path for path in folder.rglob("*") if path.name not in ("out.tgz", "run")]
    return {path.name: path.read_bytes() for path in files}


@pytest.fixture
def peak():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def test_only_the_named_file_is_copied_and_its_mode_is_ours(tmp_path):
    others = [entry(name, b"no") for name in ("../up", str(tmp_path / "top"), f"{WANTED}/../x")]
    others += [entry("out", type=tarfile.SYMTYPE, linkname=str(tmp_path)), entry("x" * 4000)]
    assert copied(tmp_path, *others, entry(content=b"yes", mode=0o4000)) == {"transcript": b"yes"}
    assert (tmp_path / "run/transcript").stat().st_mode & 0o7700 == 0o600


@pytest.mark.parametrize(
    "fields",
    [
        {"type": tarfile.SYMTYPE, "linkname": "other"},
        {"type": tarfile.LNKTYPE, "linkname": "other"},
        {"type": tarfile.CHRTYPE, "devmajor": 1, "devminor": 5},
        {"type": tarfile.BLKTYPE},
        {"type": tarfile.FIFOTYPE},
        {"type": tarfile.DIRTYPE},
        {"type": tarfile.GNUTYPE_SPARSE, "style": tarfile.GNU_FORMAT},
        {"pax_headers": {"GNU.sparse.map": "0,0", "GNU.sparse.realsize": str(1 << 30)}},
    ],
)
def test_what_is_no_plain_file_is_passed_over(tmp_path, fields):
    assert copied(tmp_path, entry("other", b"no"), entry(**fields)) == {}


@pytest.mark.parametrize(
    "header",
    [
        entry(type=tarfile.XHDTYPE, size=1 << 32),
        entry(type=tarfile.GNUTYPE_LONGNAME, size=1 << 32),
        entry(type=tarfile.XHDTYPE) * 5000,
        entry(size=1 << 40),
        entry(size=-512, style=tarfile.GNU_FORMAT),
    ],
    ids=["pax", "long name", "chain", "size", "negative size"],
)
def test_a_huge_header_is_refused_in_little_memory(tmp_path, header, peak):
    with gzip.open(tmp_path / "out.tgz", "wb", 1) as file:
        file.write(entry("first") + header)
        for _ in range(256):
            file.write(bytes(1 << 16))
    with pytest.raises(EngineError):
        copy_members(tmp_path / "out.tgz", {})
    assert peak() < 6 << 20


@pytest.mark.parametrize(
    "content",
    [b"", b"text", gzip.compress(entry(content=bytes(9999)))[:-30]],
    ids=["empty", "text", "cut"],
)
def test_a_broken_archive_is_an_error_of_ours(tmp_path, content):
    (tmp_path / "out.tgz").write_bytes(content)
    with pytest.raises(EngineError, match="malformed"):
        copy_members(tmp_path / "out.tgz", {WANTED: tmp_path / "transcript"})


def test_an_export_is_kept_byte_for_byte(tmp_path):
    stream = entry("work/é" * 50, b"x" * 70_000) + entry("work/b") + bytes(50_000)
    archives.save(io.BytesIO(stream).read, tmp_path / "work.tgz")
    assert gzip.decompress((tmp_path / "work.tgz").read_bytes()) == stream


def test_an_endless_export_is_cut_off_in_little_memory(tmp_path, monkeypatch, peak):
    monkeypatch.setattr(archives, "MAX_EXPORT_FILES", 6000)
    member = entry("work/file")
    with pytest.raises(ExportTooLargeError, match="over 6,000 files in /work"):
        archives.save(lambda size: member * (size // 512), tmp_path / "work.tgz")
    assert peak() < 1 << 20
    assert (tmp_path / "work.tgz").read_bytes() == b""


def test_a_full_disk_is_not_blamed_on_the_engine():
    with pytest.raises(StorageError, match="No space"):
        archives.save(io.BytesIO(entry() + bytes(1024)).read, Path("/dev/full"))
