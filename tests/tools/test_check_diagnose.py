import runpy
from pathlib import Path

import yaml

from mmdg.jobs.diagnose.loss import Loss
from mmdg.predictor import Predictor

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools/check_diagnose.py"))


def test_a_shift_has_no_say_in_its_own_formula():
    first, second = TOOL["FORMULAS"][:2]

    def pair(shift, exact, true):
        estimates = {each: (Loss(true * (each == exact), 0, 0, False), {}) for each in TOOL["FORMULAS"]}
        return TOOL["Pair"](shift, "model", "real", "", true, {}, estimates, [], None)

    pairs = [pair("a", first, 0.9), pair("b", second, 0.1), pair("c", second, 0.1)]
    assert TOOL["fit"](pairs) == first and TOOL["left_out"](pairs) == [second, first, first]


def test_the_check_scores_each_pair_and_predicts_each_image_once(released, tmp_path, capsys, monkeypatch):
    passes, detect = [], Predictor.detect
    monkeypatch.setattr(Predictor, "detect", lambda *given: passes.append(1) or detect(*given))
    day = str(released / "day.json")
    entry = dict(models=[str(released / "adapt_finished")], source=day, target=day)
    entries = [
        dict(entry, shift="a", corruptions=["dark 1"]),
        dict(entry, shift="b", source_test=day),
        dict(entry, shift="c"),
    ]
    (tmp_path / "pairs.yml").write_text(yaml.safe_dump(entries))
    TOOL["main"]([str(tmp_path / "pairs.yml"), "--cache", str(tmp_path), "--count", "12"])
    output = capsys.readouterr().out
    assert output.count("real target: true 0%, estimated 0%") == 3 and "dark 1: true 100%" in output
    assert "unshifted: 1 pairs, mean error 0%, 1 in range, 0 alarms" in output and len(passes) == 12 + 6
