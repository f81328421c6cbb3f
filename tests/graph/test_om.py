import ctypes
import ctypes.util
import shutil
import tarfile

import numpy as np
import pytest

import acl
from support.harness import ROOT, assert_agree, execute, fails, ok, run_om
from support.om_files import uses_in, uses_listed

STORED = ROOT / "tests" / "data" / "format1.om"
STORED_OPEN = STORED.with_name("format1_open.om")
STORED_OPERATORS = STORED.with_name("format1_operators.tar.xz")
BAD_FILE = 145006


def load(data):
    return acl.mdl.load_from_mem(acl.util.bytes_to_ptr(data), len(data))


def check_stored_model(run):
    """The file holds relu(x @ w + b) and its transpose, for x of shape [2, 3]."""
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    expected = np.maximum(x @ (np.arange(12).reshape(3, 4) - 6) + [1, 2, 3, 4], 0)
    plain, transposed = run([x])
    np.testing.assert_array_equal(plain, expected)
    np.testing.assert_array_equal(transposed, expected.T)


def test_format_version_1_still_runs():
    check_stored_model(lambda inputs: run_om(STORED, inputs))


def test_a_stored_open_graph_still_runs():
    """The file has the batch gears 1 and 2, and gives 4 * x by a Loop, and NonZero(x)."""
    x = np.float32([[0, 1, 2], [3, 0, 0]])
    assert_agree(run_om(STORED_OPEN, [x, np.int32([2])]), [4 * x, np.array(x.nonzero())])


def test_every_operator_and_attribute_of_version_1_gives_the_same_results(tmp_path):
    with tarfile.open(STORED_OPERATORS) as archive:
        for member in archive:
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())

    unused = uses_listed((tmp_path / "operators.txt").read_text())
    for om in tmp_path.glob("*.om"):
        arrays = np.load(om.with_suffix(".npz"))
        inputs = [arrays[name] for name in arrays if name.startswith("in")]
        outputs = [arrays[name] for name in arrays if name.startswith("out")]
        actual = run_om(om, inputs)
        for i, expected in enumerate(outputs):
            assert actual[i].shape == expected.shape, om.name
            np.testing.assert_allclose(actual[i], expected, rtol=1e-3, atol=1e-4, err_msg=om.name)
        unused -= uses_in(om.read_bytes())
    assert not unused


def test_a_stored_seed_gives_what_it_gave_in_its_release():
    """The file adds RandomNormalLike(seed=7) to its input."""
    noise = run_om(STORED.with_name("format1_seeded.om"), [np.zeros(4, np.float32)])[0]
    np.testing.assert_allclose(noise, [1.0833098, -0.13187854, -0.48134935, 0.57018209], rtol=1e-6)


def test_a_loaded_model_no_longer_needs_its_source(tmp_path):
    path = shutil.copy(STORED, tmp_path)
    misaligned = bytearray(b"\0" + STORED.read_bytes())
    models = [
        ok(acl.mdl.load_from_file(path)),
        ok(acl.mdl.load_from_mem(acl.util.bytes_to_ptr(misaligned) + 1, len(misaligned) - 1)),
    ]
    open(path, "wb").close()
    misaligned[:] = bytes(len(misaligned))
    for model in models:
        check_stored_model(lambda inputs, model=model: execute(model, inputs))
        ok(acl.mdl.unload(model))


def test_foreign_files_are_explained(tmp_path):
    fails(acl.mdl.load_from_file(tmp_path / "none.om"), 145002, "No such file")
    fails(load(b"IMOD" + bytes(300)), BAD_FILE, "convert the source model again with this atc")
    fails(load(b"\x08\x08\x12\x07pytorch" * 9), BAD_FILE, "not an .om file")
    whole = STORED.read_bytes()
    fails(load(whole[:8] + b"\2" + whole[9:]), BAD_FILE, "format version is 2")


def test_every_truncation_and_changed_byte_is_caught():
    whole = STORED.read_bytes()
    for i in range(len(whole)):
        fails(load(whole[:i]), BAD_FILE, "truncated")
        assert load(whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :])[1] == BAD_FILE


@pytest.mark.parametrize("seed", range(4))
def test_damage_behind_a_correct_checksum_never_crashes(seed):
    xxh3 = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    random = np.random.default_rng(seed)
    outcomes = set()
    for _ in range(500):
        data = bytearray([STORED, STORED_OPEN][seed % 2].read_bytes())
        for position in random.integers(12, len(data), 2):
            data[position] = random.choice([0, 1, 2, 127, 255, random.integers(256)])
        data[56:64] = xxh3(bytes(data[:56] + data[64:]), len(data) - 8).to_bytes(8, "little")
        model, code = load(bytes(data))
        outcomes.add(code)
        if code == 0:
            ok(acl.mdl.unload(model))
    assert {0, BAD_FILE, 545001} <= outcomes <= {0, BAD_FILE, 545001, 145000, 207001}
