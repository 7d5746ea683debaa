"""Training away from the CPU, rehearsed on torch's meta device, which has shapes but no values."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import gcn
from gcn.engine import plain

aten = torch.ops.aten
MAY_MIX = (aten.index.Tensor, aten.index_put_.default, aten.copy_.default)


class Accelerator(TorchDispatchMode):
    """Refuses mixed devices as CUDA does, and counts the transfers and waits that would stall a GPU."""

    stalls = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        devices = {tensor.device.type for tensor in tensors if tensor.dim()}
        assert len(devices) < 2 or function in MAY_MIX, function
        target = kwargs.get("device") if function is aten._to_copy.default else None
        self.stalls += len(devices) > 1 or bool(target and target.type not in devices)
        if function is aten._local_scalar_dense.default and args[0].is_meta:
            self.stalls += 1
            return True
        if target and target.type == "cpu" and args[0].is_meta:
            return torch.ones(args[0].shape, dtype=kwargs.get("dtype", args[0].dtype))
        if function is aten.copy_.default and args[1].is_meta and args[0].is_cpu:
            return args[0].fill_(1)
        return function(*args, **kwargs)


@pytest.fixture(autouse=True)
def dense_stand_in(monkeypatch):
    """The meta device has no sparse product."""

    def matrix(starts, columns, values, *shape):
        assert starts.device == columns.device == values.device
        return values.new_ones(shape)

    monkeypatch.setattr(plain, "_csr", matrix)


@pytest.mark.parametrize(
    ("recipe", "fields"),
    [
        ("gcn-paper", {}),
        ("gmnn", {"pretrain_epochs": 2, "p_features": True, "predictor": "both"}),
        ("gcn", {"norm": "batch", "skip": "linear", "metric": "roc_auc"}),
        ("gcn", {"filter": "SAGEConv", "metric": "macro_f1"}),
        ("spectral", {}),
    ],
)
def test_more_epochs_never_stall_the_device(planted, recipe, fields):
    graph, stalls = planted(120, classes=2, sparse=True), []
    for epochs in 2, 4:
        with Accelerator() as device:
            fitted = gcn.fit(graph, recipe, 2, "meta", epochs=epochs, **fields)
        stalls.append(device.stalls)
    assert stalls[0] == stalls[1]
    assert all(tensor.is_cpu for tensor in [fitted.probabilities, *fitted.weights.values()])


@pytest.mark.parametrize(
    ("recipe", "fields"),
    [("gmnn", {"batching": "sampled", "epochs": 1, "pretrain_epochs": 1}), ("label-propagation", {})],
)
def test_work_is_shared_between_host_and_device_without_mixing_them(planted, recipe, fields):
    with Accelerator():
        assert gcn.fit(planted(120), recipe, 1, "meta", **fields).probabilities.shape == (1, 120, 3)
