"""``predict`` from an export and a folder to label files, against ``DetInferencer`` with its defaults.

Both sides open the model in every run. Only mmdg's hashes it, and keeps a record to go on from.
"""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from mmdet.apis import DetInferencer

from mmdg.apis.predict import predict
from mmdg.jobs.export import write_export
from mmdg.jobs.training import quiet_log
from mmdg.pipelines import inference_pipeline

from .experiments import build, experiment, init_as_trained
from .pictures import labelled_pictures
from .work import Setup, Work

_IMAGES, _GPU_IMAGES = 200, 1000


def ours(setup: Setup, method: str = "small") -> Work:
    def job(export: Path, images: Path, out: Path) -> None:
        predict(export, images, out, threshold=0, device=setup.device, progress=False)

    return _work(setup, method, job)


def baseline(setup: Setup, method: str = "small") -> Work:
    def job(export: Path, images: Path, out: Path) -> None:
        files = str(export / "config.py"), str(export / "model.pth")
        with quiet_log():
            inferencer = DetInferencer(*files, device=setup.device, show_progress=False)
        inferencer(str(images), out_dir=str(out), no_save_vis=True, no_save_pred=False)

    return _work(setup, method, job)


def _work(setup: Setup, method: str, job: Callable[[Path, Path, Path], None]) -> Work:
    config, export = experiment(setup, method), Path(tempfile.mkdtemp(dir=setup.folder))
    detector = build(config.model.detector, setup)
    init_as_trained(detector)
    classes = next(iter(config.train_dataloader.dataset.domains.values())).classes
    config.test_dataloader = dict(dataset=dict(pipeline=inference_pipeline(config)))  # with the stock decoder
    write_export(config, dict(state_dict=detector.state_dict(), meta=dict(classes=classes)), method, export)

    def on_images(count: int) -> Callable[[], Path]:
        images = Path(tempfile.mkdtemp(dir=setup.folder))
        files = sorted(labelled_pictures(setup.folder, "voc").with_name("images").iterdir())
        for number in range(count):
            shutil.copy(files[number % len(files)], images / f"{number}.jpg")

        def run() -> Path:
            out = Path(tempfile.mkdtemp(dir=setup.folder))
            job(export, images, out)
            return out

        return run

    count = setup.count(_GPU_IMAGES if setup.device == "cuda" else _IMAGES)
    return Work(on_images(count), f"{count} JPEGs of 500x375", count, warm_up=on_images(1))
