"""The tree and its proofs, against the RFC's recursive definitions."""

from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from deck.notario import checkpoints, leaves, merkle

DATA = [f"leaf {number}".encode() for number in range(600)]
HASHES = [merkle.leaf_hash(each) for each in DATA]

places = st.integers(1, 70).flatmap(lambda size: st.tuples(st.integers(0, size - 1), st.just(size)))


def cut(count):
    return max(2**power for power in range(12) if 2**power < count)


def head(data):
    if len(data) < 2:
        return sha256(b"".join(b"\0" + each for each in data)).digest()
    k = cut(len(data))
    return sha256(b"\1" + head(data[:k]) + head(data[k:])).digest()


def audit_path(m, data):
    if len(data) == 1:
        return []
    k = cut(len(data))
    if m < k:
        return [*audit_path(m, data[:k]), head(data[k:])]
    return [*audit_path(m - k, data[k:]), head(data[:k])]


def subproof(m, data, whole=True):
    if m == len(data):
        return [] if whole else [head(data)]
    k = cut(len(data))
    if m <= k:
        return [*subproof(m, data[:k], whole), head(data[k:])]
    return [*subproof(m - k, data[k:], False), head(data[:k])]


def roots(spans):
    return [merkle.root_of(HASHES[first:end]) for first, end in spans]


def spoiled(path):
    yield [*path, HASHES[0]]
    for at, each in enumerate(path):
        yield path[:at] + path[at + 1 :]
        yield [*path[:at], sha256(each).digest(), *path[at + 1 :]]


@pytest.mark.parametrize("size", [0, 1, 2, 3, 255, 256, 257, 513])
def test_a_tree_resumes_from_its_right_edge(size):
    tree = merkle.Tree(size, roots(merkle.whole_subtrees(0, size)))
    assert tree.root == head(DATA[:size])
    for each in HASHES[size:]:
        tree.append(each)
    assert tree.root == head(DATA)
    completed = [span for span in [(0, 256), (256, 512), (0, 512)] if span[1] > size]
    assert tree.take_subtrees() == dict(zip(completed, roots(completed), strict=True))


@given(places)
def test_inclusion(place):
    index, size = place
    path, root = roots(merkle.inclusion_spans(index, size)), head(DATA[:size])
    assert path == audit_path(index, DATA[:size])
    assert merkle.proves_inclusion(HASHES[index], index, size, path, root)
    assert not merkle.proves_inclusion(HASHES[index + 1], index, size, path, root)
    for other in (index - 1, index + 1, size):
        assert not merkle.proves_inclusion(HASHES[index], other, size, path, root)
    for wrong in spoiled(path):
        assert not merkle.proves_inclusion(HASHES[index], index, size, wrong, root)


@given(places)
def test_consistency(place):
    old, size = place[0] + 1, place[1]
    path = roots(merkle.consistency_spans(old, size))
    old_root, root = head(DATA[:old]), head(DATA[:size])
    assert path == subproof(old, DATA[:size])
    assert merkle.proves_consistency(old, old_root, size, root, path)
    assert not merkle.proves_consistency(old, head(DATA[1 : old + 1]), size, root, path)
    assert not merkle.proves_consistency(old, old_root, size, head(DATA[1 : size + 1]), path)
    assert not merkle.proves_consistency(0, head([]), size, root, [])
    for wrong in spoiled(path):
        assert not merkle.proves_consistency(old, old_root, size, root, wrong)


def test_a_checkpoint_is_bound_to_its_key_and_its_every_line():
    key = Ed25519PrivateKey.generate()
    signed = checkpoints.sign(key, 7, HASHES[0])
    as_saved = "\ufeff" + signed.note.replace("\n", "\r\n")
    assert checkpoints.read(as_saved, key.public_key()) == signed
    lines = signed.note.splitlines()
    forged = [
        "\n".join([*lines[:at], f"1{line}", *lines[at + 1 :]]) for at, line in enumerate(lines)
    ]
    for note in ["", checkpoints.sign(Ed25519PrivateKey.generate(), 7, HASHES[0]).note, *forged]:
        with pytest.raises(checkpoints.BrokenSeal):
            checkpoints.read(note, key.public_key())


def test_version_1_of_the_leaf_stays_as_it_is_when_a_column_is_added():
    step = {name: f'"{name}" ñ\n' for name in leaves.COLUMNS} | {"retries": 3, "profile": None}
    for row in (step, step | {"added_later": 1}):
        hashed = leaves.step_hash(row, 1, 6, leaves.personal_hash(row, bytes(16)))
        assert hashed.hex() == "4f530b37529b6d4719825beab2444b273fb5cb09f66e4ef157a44ad1ed7d48f2"
