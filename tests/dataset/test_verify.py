import h5py
import numpy as np
from toy_plan import ToyPlan

from sslbench import UserError, open_dataset, verify
from sslbench.build.making import build
from sslbench.core import seeds


def test_verify_names_each_bad_file_and_a_rerun_mends_only_those(folder, cli):
    assert "intact: 33 clips (train 23, test 10) in 7 shards" in cli("verify", folder).stdout
    manifest = (folder / "manifest.json").read_text()
    (folder / "train/00000.h5").unlink()
    with h5py.File(folder / "train/00002.h5", "r+") as file:
        file["audio"][2:] = 0  # as a writer that was killed after a flush leaves it
    with h5py.File(folder / "test/00001.h5", "r+") as file:
        file["azimuth_deg"][4] += 1
    np.save(folder / "receiver.npy", np.zeros((360, 2, 8), "f4"))
    bad = {"receiver.npy", "train/00000.h5", "train/00002.h5", "test/00001.h5"}
    lines = cli("verify", folder, ok=False).stderr.splitlines()
    assert {line.split()[1] for line in lines[1:]} == bad

    good = [path for path in folder.glob("*/*.h5") if str(path.relative_to(folder)) not in bad]
    before = [path.stat().st_ino for path in good]
    build(ToyPlan(), folder, workers=1)
    assert [path.stat().st_ino for path in good] == before
    assert verify(folder).model_dump_json(indent=1) + "\n" == manifest


def test_a_flipped_bit_is_reported_or_changes_nothing(tmp_path):
    folder = build(ToyPlan({"test": 2}, samples=8), tmp_path, workers=1)
    path, expected = folder / "test/00000.h5", list(open_dataset(folder, "test"))
    intact, reported = path.read_bytes(), 0
    for position in np.flatnonzero(bytearray(intact))[::4].tolist():
        damaged = bytearray(intact)
        damaged[position] ^= 1 << seeds.key(position) % 8
        path.write_bytes(damaged)
        try:
            verify(folder)
        except UserError as error:
            reported += "test/00000.h5" in str(error)
        else:
            np.testing.assert_equal(list(open_dataset(folder, "test")), expected)
    assert reported > 50
