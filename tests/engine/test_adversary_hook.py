import numpy as np
import pytest

from mmdg.engine.adversary_hook import stayed_at_chance
from mmdg.runs import WorkFolder
from support import MAD, gradient, log_of, make_runner, run, same, small_config, state, total

HOOK = dict(type="AdversaryHook", interval=2)


def test_the_share_is_that_of_the_backbones_gradient_and_changes_no_weight(streets, tmp_path):
    logged, wanted = [], []

    def measure(model, inputs, losses):
        own = losses["loss_img_dc"] + losses["loss_ins_dc"]
        own, rest = (gradient(loss, model.detector.backbone).norm() for loss in (own, total(losses) - own))
        wanted.append((100 * own / (own + rest)).item())

    config = small_config(MAD, streets, tmp_path / "with", 3, options={"custom_hooks": [HOOK]})
    watched = run(config, after=lambda _, outputs: logged.append(outputs.get("adversary_share")))
    plain = make_runner(small_config(MAD, streets, tmp_path / "without", 3, options={"custom_hooks": []}))
    plain.model.register_forward_hook(measure)
    plain.train()
    assert logged == [None, pytest.approx(wanted[1], rel=1e-3), None] and wanted[1] > 0
    assert same(state(watched.model), state(plain.model))


@pytest.mark.parametrize("hooks", [[], [dict(HOOK, patience=4)]])
def test_a_classifier_that_only_guesses_is_named_once_in_any_run(hooks, streets, tmp_path, monkeypatch):
    def answers(model, inputs, losses):
        losses.update({name: losses["acc_chance"] + 30 for name in losses if name.startswith("acc_i")})
        losses["acc_ins2"] = losses["acc_chance"]

    monkeypatch.setattr("mmdg.engine.adversary_hook._WINDOW", 2)
    options = {"custom_hooks": hooks}
    runner = make_runner(small_config(MAD, streets, tmp_path, 5, options=options))
    runner.model.register_forward_hook(answers)
    runner.train()
    (warning,) = WorkFolder(tmp_path).warnings()
    assert "classifiers of acc_ins2 have never left chance" in warning.message
    assert warning.message in log_of(runner)


def test_luck_is_not_learning_and_a_classifier_that_was_confused_later_has_learnt():
    guesses = 50 * np.random.default_rng(0).binomial(2, 0.5, 500) - 50
    assert stayed_at_chance(guesses.tolist())
    assert not stayed_at_chance([10, 30] * 25 + guesses.tolist())
    assert not stayed_at_chance([0] * 99) and not stayed_at_chance([0] * 3)
