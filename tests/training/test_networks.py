import math

import pytest
import torch
from torch import nn

from sslbench.training.hardware import autocast
from sslbench.training.hook import one_cycle
from sslbench.training.networks import Cnn, Dense, penalised_cosine, squared_distance


def test_sizes_are_those_of_the_thesis():
    with torch.device("meta"):
        cnn, dense = Cnn(2, 48_000, 2), Dense(2, 48_000, 2)
    assert sum(tensor.numel() for tensor in cnn.parameters()) == 17_796_446
    layers = [layer for layer in dense.modules() if isinstance(layer, nn.Linear)]
    assert [layer.in_features for layer in layers] == [96_000, 1024, 512, 256, 128, 64]


@pytest.mark.parametrize("capability", ["AVX2", "AVX512"])
def test_cnn_computes_what_the_plain_layers_do(capability, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    torch.manual_seed(0)
    cnn, audio = Cnn(2, 1000, 2, width=0.25), torch.randn(3, 2, 1000)
    a, b, c, d, e = cnn.convolutions
    relu, pool = nn.ReLU(), nn.MaxPool1d
    plain = nn.Sequential(a, relu, pool(7), b, relu, c, relu, pool(5), d, relu, pool(5), e, relu)
    plain.extend([nn.Flatten(), cnn.dense, relu, cnn.output])
    torch.testing.assert_close(cnn(audio), plain(audio))
    gradients = [
        torch.autograd.grad(network(audio).square().sum(), list(cnn.parameters()))
        for network in (cnn, plain)
    ]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)


def test_a_steady_share_is_the_plain_network_with_other_dense_weights():
    torch.manual_seed(0)
    cnn, audio = Cnn(2, 1750, 2, width=0.25, steady=0.1), torch.randn(3, 2, 1750)
    plain = Cnn(2, 1750, 2, width=0.25)
    plain.load_state_dict(cnn.state_dict())
    assert not torch.allclose(cnn(audio), plain(audio), atol=1e-3)
    by_time = plain.dense.weight.data.view(125, 32, 10)
    by_time -= 0.9 * by_time.mean(dim=-1, keepdim=True)
    torch.testing.assert_close(cnn(audio), plain(audio))


def test_the_output_keeps_its_precision_under_bfloat16():
    torch.manual_seed(0)
    cnn, audio = Cnn(2, 400, 2, width=0.25), torch.randn(3, 2, 400)
    nn.init.constant_(cnn.output.bias, 1001.0)  # bfloat16 has only 1000 and 1004
    with autocast(torch.device("cpu"), True):
        output = cnn(audio)
    torch.testing.assert_close(output, cnn(audio), rtol=0, atol=0.05)


@pytest.mark.parametrize(
    ("target", "estimate", "loss"),
    [
        (1.0, 1.0, 0.0),
        (0.0, math.pi / 3, 0.5),
        (0.0, math.pi, 2.0),
        (0.0, 2 * math.pi, 0.0),
        (math.pi, 3 * math.pi, math.pi),
        (1.5 * math.pi, -0.5 * math.pi, 0.5 * math.pi),
        (0.0, 2.5 * math.pi, 1 + 0.5 * math.pi),
    ],
)
def test_penalised_cosine_by_hand(target, estimate, loss):
    found = penalised_cosine(torch.tensor(target), torch.tensor(estimate))
    assert found.item() == pytest.approx(loss, abs=1e-5)


def test_answering_the_centre_of_a_circle_of_50_cm_costs_2500():
    target = torch.tensor([[30.0, -40.0], [0.0, 50.0]])
    assert squared_distance(target, torch.zeros(2, 2)).tolist() == [2500, 2500]


def test_one_cycle_by_hand():
    assert [one_cycle(x) for x in (0, 0.05, 0.1, 0.55, 1)] == pytest.approx([0.04, 0.52, 1, 0.5, 0])
