import io
import random
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.store.cipher import (
    CHUNK_BYTES,
    HEADER_BYTES,
    TAG_BYTES,
    Key,
    Undecryptable,
    decrypt,
    decrypting,
    encrypt,
)

KEY = Key(UUID(int=1), bytes(range(32)))
DATA = random.Random(0).randbytes(3 * CHUNK_BYTES)
SEALED = encrypt(KEY, "file", DATA)
STEP = CHUNK_BYTES + TAG_BYTES
VERSION_1 = (
    "4445434b01000000000000000000000000000000010b6bc92850c00f4d39c9e8b78e47fc26"
    "6fefc3bf16693a367eca0c7f21b90beac8d99b71"
)


def test_the_first_format_still_opens():
    assert decrypt(KEY, "file", bytes.fromhex(VERSION_1)) == b"hola"


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, len(DATA)])
def test_any_size_comes_back(size):
    assert decrypt(KEY, "file", encrypt(KEY, "file", DATA[:size])) == DATA[:size]


@given(st.integers(0, len(DATA) + 9), st.integers(0, len(DATA)))
def test_any_range_can_be_read(start, size):
    file = decrypting(KEY, "file", io.BytesIO(SEALED))
    file.seek(start)
    assert file.read(size) == DATA[start : start + size]


@given(st.integers(0, len(SEALED) - 1))
def test_a_changed_byte_or_a_cut_is_noticed(position):
    changed = bytearray(SEALED)
    changed[position] ^= 1
    for damaged in (bytes(changed), SEALED[:position]):
        with pytest.raises(Undecryptable):
            decrypt(KEY, "file", damaged)


def test_chunks_cannot_be_dropped_or_moved_nor_files_swapped():
    header = SEALED[:HEADER_BYTES]
    a, b, c = (SEALED[start : start + STEP] for start in range(HEADER_BYTES, len(SEALED), STEP))
    for label, sealed in [("file", header + a + b), ("file", header + b + a + c), ("b", SEALED)]:
        with pytest.raises(Undecryptable):
            decrypt(KEY, label, sealed)
