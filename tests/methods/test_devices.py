"""CI has no GPU, so these tests stand in for torch's answers about one."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fairops.errors import InputError
from fairops.learners import devices
from fairops.learners.devices import check_device, training_device


@pytest.fixture
def machine(monkeypatch):
    def with_one_gpu(*, starts=True, full=False):
        def ones(size, device):
            if full:
                raise RuntimeError("CUDA error: out of memory")
            return np.ones(size)

        cuda = SimpleNamespace(device_count=lambda: 1, is_available=lambda: starts)
        monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, ones=ones))
        monkeypatch.setattr(devices, "_loads", lambda library: True)
        devices._gpu_works.cache_clear()

    yield with_one_gpu
    devices._gpu_works.cache_clear()


def test_auto_takes_the_gpu_only_for_a_wide_network(machine):
    machine()
    assert check_device("auto") == "auto"
    taken = [training_device("auto", hidden) for hidden in ([], [64, 64], [511], [512])]
    assert taken == ["cpu", "cpu", "cpu", "cuda"]
    assert training_device("cuda:0", [4]) == "cuda:0" and training_device("cpu", [2048]) == "cpu"


@pytest.mark.parametrize("fault", [{"starts": False}, {"full": True}])
def test_auto_passes_over_a_gpu_that_cannot_be_used(machine, fault):
    machine(**fault)
    assert training_device("auto", [2048]) == "cpu"


def test_a_named_gpu_must_be_there_in_the_process_that_trains(machine):
    machine()
    with pytest.raises(InputError, match="Choose from"):
        check_device("gpu")
    with pytest.raises(InputError, match="no device 'cuda:1'"):
        check_device("cuda:1")
    machine(starts=False)
    with pytest.raises(InputError, match="can use 0 GPUs"):
        training_device("cuda", [4])
