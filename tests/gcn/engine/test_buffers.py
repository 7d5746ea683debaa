import torch

from gcn.engine import buffers


def test_memory_is_handed_out_again_only_after_its_last_view_is_gone():
    with buffers.recycling():
        first = buffers.empty(100, 1000)
        address, view = first.data_ptr(), first[3].numpy()
        del first
        second = buffers.empty(100, 1000)
        assert second.data_ptr() != address
        del view
        assert buffers.empty(90, 1000).data_ptr() == address
    assert address % 64 == 0


def test_a_spilled_array_holds_its_values():
    with buffers.spilling(True):
        array = buffers.empty(2**13, 2**12)
    array[-1] = torch.arange(2**12)
    assert array[-1, -1] == 2**12 - 1
