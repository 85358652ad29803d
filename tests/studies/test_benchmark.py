import numpy as np
import pytest
from PIL import Image

from neuroprior.errors import UserError
from neuroprior.studies.corf import benchmark, detectors, stimuli


def test_every_method_scores_well_on_discs_laid_out_like_rug(tmp_path):
    (tmp_path / "gt").mkdir()
    distance = np.hypot(*np.mgrid[-48:49, -48:49])
    for radius in (24, 27, 30, 33):
        Image.fromarray((stimuli.disc(97, radius).numpy() * 255).astype("u1")).save(
            tmp_path / f"{radius}.pgm"
        )
        drawing = np.where(np.abs(distance - radius) < 0.6, 0, 255).astype("u1")
        Image.fromarray(drawing).save(tmp_path / "gt" / f"{radius}_gt_binary.pgm")
    values = {"data_dir": str(tmp_path), "out": str(tmp_path / "run"), "tolerance": 0.015}
    record = benchmark.run_benchmark(benchmark.BenchmarkSettings.check(values))
    assert sorted(record["images"]) == ["24", "27", "30", "33"]
    assert all(benchmark.pooled(record, method).value > 0.9 for method in detectors.METHODS)
    assert benchmark.pooled(record, "Canny", minus="Canny").high == 0
    with pytest.raises(UserError, match=r"k is 1\.8, not 1\.0"):
        benchmark.run_benchmark(benchmark.BenchmarkSettings.check(values | {"k": 1}))


@pytest.mark.parametrize("dataset", ["rug", "bsds500"])
def test_a_folder_without_the_data_says_what_it_must_hold(tmp_path, dataset):
    with pytest.raises(UserError, match="must hold"):
        benchmark.run_benchmark(benchmark.BenchmarkSettings(dataset=dataset, data_dir=str(tmp_path)))
