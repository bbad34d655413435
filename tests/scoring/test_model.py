import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file

from sslbench.core.errors import UserError
from sslbench.models.loading import load_model
from sslbench.models.setup import Setup, SetupReceiver, parse_options

IMPULSES = np.broadcast_to(np.eye(1, 64, 32), (360, 2, 64))
SETUP = Setup(48_000, 2, SetupReceiver(kind="head", name="toy", responses=IMPULSES), samples=4800)
AUDIO = np.ones((3, 2, 4800), np.float32)


def answer(path, setup=SETUP):
    return load_model(path, setup)(AUDIO)["azimuth_deg"].tolist()


def test_a_dataclass_loads(write):
    path = write("""
        from __future__ import annotations
        from dataclasses import dataclass
        @dataclass
        class Constant:
            value: float
            def __call__(self, audio):
                return [self.value] * len(audio)
        def load(setup):
            return Constant(7)
    """)
    assert answer(path) == [7, 7, 7]


def test_neighbours_of_the_same_name_stay_apart_even_when_imported_late(write):
    text = """
        import helper, os, sys
        sys.path.append(os.path.dirname(__file__) + "/src")
        from deeper import HUNDREDS
        def load(setup):
            def predict(audio):
                from parts.late import TENS
                return [TENS + helper.ONES + HUNDREDS * 100] * len(audio)
            return predict
    """
    models, before = [], list(sys.path)
    for n in (1, 2):
        write(f"ONES = {n}", f"{n}/helper.py")
        write(f"HUNDREDS = {n}", f"{n}/src/deeper.py")
        write(f"TENS = {n}0", f"{n}/parts/late.py")
        models.append(load_model(write(text, f"{n}/model.py").parent, SETUP))
    assert [model(AUDIO)["azimuth_deg"][0] for model in models * 2] == [111, 222, 111, 222]
    assert list(models[0].hashes()) == ["helper.py", "model.py", "parts/late.py", "src/deeper.py"]
    assert sys.path == before
    assert "helper" not in sys.modules


@pytest.mark.parametrize(
    "reading",
    [
        "np.load(setup.path('w.npy'))",
        "np.load(HERE / 'w.npy')",
        "np.load('w.npy')",
        "np.load(setup.options['weights'])",
        "load_file(HERE / 'w.safetensors')['w']",
        "load_file(HERE / f'{chr(119)}.safetensors')['w']",
        "__import__('w').W",
    ],
)
def test_changed_weights_change_the_hash_however_they_are_read(
    write, tmp_path, monkeypatch, reading
):
    path = write(f"""
        import pathlib, numpy as np
        from safetensors.numpy import load_file
        HERE = pathlib.Path(__file__).parent
        def load(setup):
            return lambda audio: np.repeat({reading}, len(audio))
    """)
    monkeypatch.chdir(tmp_path)
    hashes = []
    for run, value in enumerate([1.0, 2.0, 2.0]):
        np.save("w.npy", [value])
        save_file({"w": np.array([value])}, "w.safetensors")
        write(f"W = {value}", "w.py")
        write(f"run {run}", "notes.txt")
        model = load_model(path, replace(SETUP, options={"weights": "w.npy"}))
        assert model(AUDIO)["azimuth_deg"][0] == value
        hashes.append(model.hashes())
    assert hashes[0] != hashes[1] == hashes[2]
    assert len(hashes[0]) == 2


def test_the_callers_of_a_model_that_inspects_the_stack_are_not_its_files(write):
    path = write("""
        import inspect, linecache
        linecache.clearcache()
        inspect.stack()
        def load(setup):
            return len
    """)
    assert list(load_model(path, SETUP).hashes()) == ["my_model.py"]


def test_a_module_is_in_eval_mode_and_gets_tensors(write):
    path = write("""
        import torch
        class Net(torch.nn.Linear):
            def forward(self, audio):
                assert not self.training and not torch.is_grad_enabled()
                return {"azimuth_deg": audio.sum((1, 2))[:, None] / 960, "time_s": torch.ones(3)}
        def load(setup):
            return Net(4, 2)
    """)
    model = load_model(path, SETUP)
    assert model.parameters == 10
    assert model(AUDIO)["azimuth_deg"].tolist() == [10, 10, 10]


def test_sample_rate_resamples_the_audio_and_the_responses(write):
    path = write("""
        import numpy as np
        SAMPLE_RATE = 16000
        def load(setup):
            assert (setup.sample_rate, setup.samples) == (16000, 1600)
            assert abs(setup.receiver.responses[0, 0].sum() - 1) < 0.01  # the gain is kept
            return lambda audio: np.abs(np.fft.rfft(audio[:, 0])).argmax(1) + audio.shape[2] / 1e4
    """)
    tone = np.sin(2 * np.pi * 1000 * np.arange(4800) / 48_000) * AUDIO
    assert load_model(path, SETUP)(tone)["azimuth_deg"] == pytest.approx(100.16)


def test_a_model_cannot_spoil_the_callers_arrays_or_its_earlier_answers(write):
    path = write("""
        import numpy as np
        def load(setup):
            setup.receiver.responses[:] = 0
            out = np.zeros(3)
            def predict(audio):
                audio[:] = 0
                out[:] += 1
                return out
            return predict
    """)
    model = load_model(path, SETUP)
    assert [each["azimuth_deg"][0] for each in [model(AUDIO), model(AUDIO)]] == [1, 2]
    assert AUDIO.all()
    assert IMPULSES.any()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "lambda audio: 1 / 0",
            r"(?s)line 3, in <lambda>: return lambda audio: 1 / 0.*ZeroDivision",
        ),
        ("lambda audio: np.ones((2, 2)) @ audio[0, 0]", r"(?s)shape \(3, 2, 4800\).*line 3"),
        ("__import__('sys').exit(0)", r"(?s)in load\(setup\).*SystemExit"),
        ("lambda audio: audio[:, :, 0]", r"shape \(3, 2\) .* expected \(3,\)"),
        ("lambda audio: 0.0", r"shape \(\) .* expected \(3,\)"),
        ("lambda audio: [0, np.nan, 0]", "NaN"),
        ("lambda audio: [0, 1e300, 0]", "boundless"),
        ("lambda audio: [0, None, 0]", "expected real numbers"),
        ("lambda audio: None", "returned None"),
        ("lambda audio: {'azimuth': [0, 0, 0]}", "Did you mean 'azimuth_deg'"),
        ("lambda audio: {'azimuth_deg': [0] * 3, 'time_s': [0]}", r"time_s of shape \(1,\)"),
        ("None", "`return` missing"),
        ("setup.path('my_modle.py')", "does not exist. Did you mean 'my_model.py'"),
        ("(", r"(?s)line 3.*SyntaxError"),
    ],
)
def test_a_models_mistake_is_explained(write, body, words):
    with pytest.raises(UserError, match=words):
        answer(write(f"import numpy as np\ndef load(setup):\n    return {body}\n"))


def test_what_is_no_model_is_explained(write, tmp_path):
    for model, words in [
        ("gcc_phat", "Did you mean 'gcc-phat'"),
        (tmp_path, "holds no model.py"),
        (write("", "weights.pt"), "not a Python file"),
        (write("x = 1"), "no function `load`"),
        (write("SAMPLE_RATE = 16\nload = print", "khz.py"), "SAMPLE_RATE = 16;"),
        (write("FRAME_WISE = True\nload = print", "frames.py"), "no frames"),
    ]:
        with pytest.raises(UserError, match=words):
            load_model(model, SETUP)


def test_options_keep_their_types():
    parsed = parse_options(["a=1", "b = 0.5", "c=true", "d=x=y.pt", "e=[1, 2]", "f=2020-01-01"])
    assert parsed == {"a": 1, "b": 0.5, "c": True, "d": "x=y.pt", "e": [1, 2], "f": "2020-01-01"}
    with pytest.raises(UserError, match="KEY=VALUE"):
        parse_options(["fast"])


def test_prints_leave_stdout_to_the_json_and_torch_is_not_imported(write, toy):
    path = write("""
        import os, sys
        print("importing")
        def load(setup):
            os.write(1, b"compiled code")
            print("the real one", file=sys.__stdout__)
            assert "torch" not in sys.modules
            return lambda audio: print("batch") or [0.0] * len(audio)
    """)
    command = [sys.executable, "-m", "sslbench", "evaluate", path, "--data", toy, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith('{\n  "headline"')
    assert done.stdout.endswith("}\n")
    assert all(word in done.stderr for word in ["importing", "compiled", "real one", "batch"])


def test_a_network_in_training_is_scored_without_dropout_and_left_as_it_was():
    import torch
    from torch import nn

    layers = [nn.Dropout(), nn.BatchNorm1d(2).eval(), nn.Flatten(), nn.AdaptiveMaxPool1d(1)]
    network = nn.Sequential(*layers)
    assert answer(network) == pytest.approx([1, 1, 1], abs=1e-4)
    assert [part.training for part in network.modules()] == [True, True, False, True, True]
    exported = torch.export.export(network.eval(), (torch.from_numpy(AUDIO),)).module()
    assert answer(exported) == pytest.approx([1, 1, 1], abs=1e-4)


def test_a_class_in_place_of_its_instance_is_named(write):
    with pytest.raises(UserError, match=r"expected an instance, such as Net\(\)"):
        answer(write("class Net: ...\ndef load(setup):\n    return Net"))


def test_the_model_is_told_what_the_device_auto_stands_for():
    assert load_model(len, replace(SETUP, device="auto")).setup.device in ("cpu", "cuda", "mps")
