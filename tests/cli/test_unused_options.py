"""An option that can have no effect gets a note or an error, and any column name is only a name."""

import pytest


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("select train.csv -m hart", "-k 3"),
        ("select train.csv -m wilson:k=5", "-k 3"),
        ("select train.csv -m wilson", "--shuffle"),
        ("select train.csv -m hart", "--seed 3"),
        ("select train.csv -m hart", "--group x"),
        ("compare train.csv -m hart,fcnn --folds 2", "-k 3"),
        ("classify train.csv new.csv -k 3", "--seed 3"),
        ("classify train.csv new.csv -k 3", "--group x"),
        ("classify train.csv new.csv -k 1", "--weights rank"),
        ("classify train.csv new.csv", "--reject-label unsure"),
        ("classify train.csv new.csv --metric gower", "--no-scale"),
        ("classify train.csv new.csv --metric canberra", "--no-scale"),
        ("classify train.csv new.csv --text x", "--no-scale"),
        ("classify train.csv new.csv --text x", "--ignore y"),
        ("classify train.csv new.csv --features x", "--keep y"),
        ("classify train.csv new.csv --ignore y", "--features x,y"),
        ("regress train.csv -t x --folds 0 -k 1 --report r.html", "--plot y,z"),
    ],
)
def test_an_option_without_effect_gets_a_note(shell, blobs, command, option):
    note = f"note: {option.split()[0]} has no effect"
    assert note in shell.ok(f"{command} {option}").err


@pytest.mark.parametrize(
    "command",
    [
        "select train.csv -m wilson,hart -k 3 --shuffle --seed 3 --no-scale --protect c",
        "classify train.csv --folds 2 --seed 3 --group x --min-share 0.5 --reject-label unsure",
        "regress train.csv new.csv -t x -k 5 --weights rank --keep y",
        "cluster train.csv -k 8 -t class --seed 3",
    ],
)
def test_options_with_effect_get_none(shell, blobs, command):
    said = shell.ok(command).err
    assert ("no effect" in said, "estimator" in said) == (False, False)


def test_a_name_with_two_weights_is_refused(shell, blobs):
    command = "classify train.csv new.csv -k 3 --class-weight"
    assert "gives 'a' more than one weight" in shell.refusal(f"{command} a=2,a=3")
    shell.ok(f"{command} a=2,b=3,a=2")


def test_predictions_of_the_rows_learnt_from_are_called_so(shell, blobs):
    assert "are no test" in shell.ok("classify train.csv -k 1 --folds 0 -o out.csv").err
    assert "are no test" not in shell.ok("classify train.csv -k 1 --folds 2 -o out.csv").err


@pytest.mark.parametrize("option", ["--merge-spellings", "--figures f.png", "--new-sheet new"])
def test_a_scheduler_refuses_what_it_lacks_before_it_connects(shell, option):
    pytest.importorskip("distributed")
    refusal = shell.refusal(f"classify rows --scheduler local {option}")
    assert f"{option.split()[0]} cannot be distributed" in refusal


def test_categorical_cannot_change_a_saved_model(shell, blobs):
    shell.ok("classify train.csv -k 1 --folds 0 --save m")
    assert "--categorical has no effect on 'x'" in shell.ok("predict m new.csv --categorical x").err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--shuffle", "--shuffle needs --select"),
        ("--prototype mean", "--prototype needs --rule minimum_distance"),
        ("--rule minimum_distance --no-ties", "takes no --ties"),
        ("--rule minimum_distance --sample-weight w", "takes no --sample-weight"),
        ("--rule minimum_distance --false-accept-rate 0.1", "takes no --false-accept-rate"),
        ("--select hart --sample-weight w", "--select does not go with --sample-weight"),
        ("--max-distance 1 --false-accept-rate 0.1", "only one of them"),
        ("--false-reject-rate 0.1 --false-accept-rate 0.1", "--false-reject-rate both set"),
        ("t.csv --folds 10", "does not go with NEW"),
    ],
)
def test_options_that_clash_are_refused(shell, options, cause):
    shell.write("t.csv", "x,w,class", [[at / 3, 1, "ab"[at % 2]] for at in range(8)])
    assert cause in shell.refusal(f"classify t.csv {options}")


@pytest.mark.parametrize(
    "command",
    [
        "classify {} --folds 2 --group 4 --feature-weights mutual_info --report r.html",
        "classify {0} {0} --folds 0 --metric euclidean --explain --sample-weight 4",
        "classify {0} {0} --folds 0 --text 2",
        "regress {} -t 1 --folds 2",
        "select {} -m relabel -o kept.csv --dropped dropped.csv",
        "cluster {} -k 2 -t 5 --report r.html",
    ],
)
def test_a_name_like_a_pattern_is_a_column_like_any_other(shell, command):
    rows = [[at % 7 / 2, "pqr"[at % 3], at % 5, 1 + at % 4, "ab"[at % 7 > 2]] for at in range(30)]
    shell.write("odd.csv", "^c$,^.*$,*,^g$,^t$", [*rows, *rows[:9], ["", "", 1, 1, "a"]])
    shell.write("plain.csv", "c,d,e,g,t", [*rows, *rows[:9], ["", "", 1, 1, "a"]])
    odd = shell.json(command.format("odd.csv"))
    plain = shell.json(command.format("plain.csv").removesuffix(" --report r.html"))
    for facts in odd, plain:
        facts["features"], facts["target"] = len(facts["features"]), None
        facts["centres"] = [[*centre.values()] for centre in facts.get("centres", ())]
        facts["descriptions"] = [text.replace("^g$", "g") for text in facts.get("descriptions", ())]
    assert odd == plain


def test_min_share_under_a_mean_distance_rule_is_warned_of(shell, blobs):
    said = shell.ok("classify train.csv --folds 2 --rule mean_distance --min-share 0.5").err
    assert len([line for line in said.splitlines() if line.startswith("warning: ")]) == 1
