import json
import runpy
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from mmdg.datasets.images import read_image
from released import pins
from support import run

SCRIPT = str(Path(__file__).parents[2] / "tools/ruin_translations.py")


def tool(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [SCRIPT, *map(str, arguments)])
    runpy.run_path(SCRIPT, run_name="__main__")


@pytest.mark.parametrize("discriminator", [None, dict(type="PixelDiscriminator")])
def test_images_are_ruined_at_the_rates_and_weighed(discriminator, released, tmp_path, monkeypatch, capsys):
    config, folder, path = (
        pins.method_config("sgat", released, tmp_path),
        tmp_path / "ruined",
        tmp_path / "a.py",
    )
    config.model.weighting.discriminator = discriminator
    config.dump(path)
    tool(monkeypatch, "write", path, folder, "--erased", 0.25, "--noisy", 0.5)
    kinds = {Path(name).name: kind for name, kind in json.loads((folder / "ruined.json").read_text()).items()}
    assert Counter(kinds.values()) == dict(erased=3, noisy=6, intact=3)
    for name, kind in kinds.items():
        changed = np.mean(read_image(folder / name) != read_image(released / "translations" / name))
        assert kind == ("noisy" if changed > 0.8 else "erased" if changed else "intact")
    with pytest.raises(SystemExit, match="exists already"):
        tool(monkeypatch, "write", path, folder)
    config.train_dataloader.dataset.domains.source.translations = str(folder)
    run(config)
    tool(monkeypatch, "weigh", path, folder, tmp_path / "iter_2.pth")
    rows = [line.split("|")[2:4] for line in capsys.readouterr().out.splitlines()[-3:]]
    assert sum(int(count) * float(mean) for count, mean in rows) == pytest.approx(12, abs=0.1)
