"""Payloads framed by their length and checksum."""

import struct
import zlib

HEADER = struct.Struct(">II")


class CorruptLog(Exception):
    def __init__(self, offset: int) -> None:
        super().__init__(f"the record at byte {offset} is corrupt")
        self.offset = offset


def encode(payload: bytes) -> bytes:
    return HEADER.pack(len(payload), zlib.crc32(payload)) + payload


def decode(data: bytes) -> tuple[list[bytes], int]:
    payloads = []
    used = 0
    while used + HEADER.size <= len(data):
        length, checksum = HEADER.unpack_from(data, used)
        end = used + HEADER.size + length
        payload = data[used + HEADER.size : end]
        if end > len(data) or zlib.crc32(payload) != checksum:
            if end < len(data):
                raise CorruptLog(used)
            break
        payloads.append(payload)
        used = end
    return payloads, used
