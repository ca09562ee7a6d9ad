"""A part of dart-gpu-check's rehearsal, so that the command still works when a GPU is at hand."""

import gpu_check
import pytest
from gpu_study import Study
from product import BIN


@pytest.mark.parametrize("name", ["unet", "noise"])
def test_samples_with_a_manifest_of_times_alone_train_and_forecast(tmp_path, name):
    study = Study(BIN, tmp_path / "study", gpu_check.NETWORKS | gpu_check.ENSEMBLES, 44, 0.16)
    lines = gpu_check.report(study, gpu_check.check_forecasts, name)
    assert {line.split()[0] for line in lines} == {"ok"}, lines
