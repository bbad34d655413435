import tomllib

import sslbench
from sslbench.dataset.overlap import find_overlap
from sslbench.dataset.reader import read_manifest


def test_the_line_shown_leaves_recordings_out_of_training(hear, put, folder, tmp_path, monkeypatch):
    for number in range(20):
        azimuth = (-40, 40)[number % 2]
        put(f"{azimuth}/s{number}.wav", hear(azimuth, number))

    def imported(name, **settings):
        pattern = "{azimuth}/{group}.wav"
        made = sslbench.import_recordings(folder, name, pattern=pattern, workers=1, **settings)
        return read_manifest(made).splits

    def overlap(training):
        trained = training["train"].members + training["val"].members
        return find_overlap(trained, test, ["sounds"])

    monkeypatch.chdir(tmp_path)
    test = imported("testing", seed=2)["test"].members
    line = overlap(imported("training")).message().splitlines()[-1]
    assert overlap(imported("by-name", **tomllib.loads(line))) is None
    assert overlap(imported("by-folder", overrides=["leave_out.datasets=testing"])) is None
