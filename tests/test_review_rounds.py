"""A review over several rounds and reviewers: what decisions follow, how they merge, and what they measure."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import image_folder

import curriculum_sd as csd
from curriculum_sd.cli import main
from curriculum_sd.data.dataset import all_examples

each_seed = pytest.mark.parametrize("seed", range(8))


def loaded(table, path):
    table.to_csv(path, index=False)
    return csd.load(path, valid_fraction=0)


def rows_on(data, places, action, about="label", label="", cluster=""):
    """Rows as the review page writes them."""
    examples = all_examples(data)
    cells = [(examples.split_names[place], examples.ids[place], str(examples.check_of(place))) for place in places]
    table = pd.DataFrame(cells, columns=["split", "id", "check"])
    return table.assign(action=action, about=about, label=label, cluster=cluster)


def contents(data):
    return sorted(zip(data.train.texts, np.array(data.classes)[data.train.labels], strict=True))


def random_review(rng, path):
    """Texts with many exact copies, random decisions on them, and the table that those should give."""
    table = pd.DataFrame(
        {"text": [f"text {rng.integers(12)}" for _ in range(30)], "label": rng.choice(list("abc"), 30)}
    )
    data = loaded(table, path)
    dropped, relabelled, confirmed = np.split(rng.permutation(30)[:15], 3)
    labels = [rng.choice([name for name in "abc" if name != table.label[row]]) for row in relabelled]
    review = [rows_on(data, dropped, "drop", "odd"), rows_on(data, relabelled, "relabel", label=labels)]
    expected = table.copy()
    expected.loc[relabelled, "label"] = labels
    return (
        table,
        pd.concat([*review, rows_on(data, confirmed, "keep")], ignore_index=True),
        expected.drop(index=dropped),
    )


@each_seed
def test_decisions_follow_their_examples_through_a_sorted_and_grown_table(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table, review, expected = random_review(rng, tmp_path / "t.csv")
    added = pd.DataFrame({"text": ["text 0", "text 1", "new"], "label": list("abc")})
    changed = loaded(pd.concat([table, added]).sample(frac=1, random_state=seed), tmp_path / "changed.csv")
    assert contents(changed.apply(review)) == sorted(pd.concat([expected, added]).itertuples(index=False, name=None))


@each_seed
@pytest.mark.parametrize("by_apply", [True, False])
def test_decisions_that_were_carried_out_drop_nothing_more(seed, by_apply, tmp_path):
    _, review, expected = random_review(np.random.default_rng(seed), tmp_path / "t.csv")
    corrected = loaded(expected, tmp_path / "own.csv")
    if by_apply:
        review.to_csv(tmp_path / "d.csv", index=False)
        assert (
            main(["apply", *(str(tmp_path / name) for name in ("t.csv", "d.csv")), "--out", str(tmp_path / "c.csv")])
            == 0
        )
        corrected = csd.load(tmp_path / "c.csv", valid_fraction=0)
    with pytest.warns(csd.Notice, match="Skipped"):
        assert contents(corrected.apply(review)) == sorted(expected.itertuples(index=False, name=None))


@each_seed
def test_any_order_and_any_division_into_files_gives_the_same_data(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table, review, _ = random_review(rng, tmp_path / "t.csv")
    data = csd.load(tmp_path / "t.csv", valid_fraction=0)
    sets = [rows_on(data, rows.index, "copy", "copy", cluster=text) for text, rows in table.groupby("text")]
    review = pd.concat([review, *sets, rows_on(data, range(30), "unsure")], ignore_index=True)
    expected = data.apply(review)
    assert len(set(contents(expected))) == len(expected.train)
    assert set(expected.train.texts) == set(table.text.drop(review.id[review.action == "drop"]))
    for _ in range(4):
        files = [review.iloc[part] for part in np.array_split(rng.permutation(len(review)), 3)]
        assert data.apply([*files, review.sample(5, random_state=seed)]).fingerprint == expected.fingerprint


def test_a_file_that_moved_is_followed_and_one_that_is_gone_is_reported(tmp_path):
    photos = image_folder(tmp_path / "photos", ["cat", "dog"])
    data = csd.load(photos, valid_fraction=0)
    review = rows_on(data, [0, 1], "relabel", label="dog")
    (photos / "cat/0.png").rename(photos / "cat/renamed.png")
    shutil.copy(photos / "cat/2.png", photos / "cat/1.png")
    with pytest.warns(csd.Notice, match="Skipped 1 of the examples.*'cat/1.png'"):
        corrected = csd.load(photos, valid_fraction=0).apply(review)
    assert [id_ for id_ in corrected.train.ids[corrected.train.labels == 1] if "cat" in id_] == ["cat/renamed.png"]


def test_a_file_of_the_second_release_follows_a_sorted_table(tmp_path):
    table = pd.DataFrame({"text": list("abcdef"), "label": ["x", "y"] * 3})
    review = rows_on(loaded(table, tmp_path / "t.csv"), [0, 1], ["drop", "relabel"], label=["", "x"])
    review = review.assign(check=review.check.str[:9]).drop(columns=["about", "cluster"])
    assert contents(loaded(table[::-1], tmp_path / "t.csv").apply(review))[:2] == [("b", "x"), ("c", "x")]


@pytest.mark.parametrize(
    ("mine", "theirs", "conflicts"),
    [
        (("relabel", "label", "b"), ("relabel", "label", "c"), True),
        (("relabel", "label", "b"), ("keep", "label", ""), True),
        (("drop", "odd", ""), ("keep", "odd", ""), True),
        (("drop", "", ""), ("relabel", "", "b"), True),
        (("copy", "copy", "", "s"), ("distinct", "copy", "", "t"), True),
        (("relabel", "label", "b"), ("unsure", "label", ""), False),
        (("relabel", "label", "b"), ("relabel", "", "b"), False),
        (("drop", "copy", ""), ("keep", "odd", ""), False),
    ],
)
def test_a_real_conflict_is_listed_in_either_order(mine, theirs, conflicts):
    data = csd.Data.from_arrays(np.eye(9), list("abc") * 3, valid_fraction=0)
    files = [rows_on(data, [0, 3], *cells) for cells in (mine, theirs)]
    for given in (files, files[::-1]):
        if conflicts:
            with pytest.raises(ValueError, match="conflict on 2 of the examples(?s:.*)table 1(?s:.*)table 2"):
                data.apply(given)
        else:
            assert data.apply(given).fingerprint == data.apply(files[0]).fingerprint != data.fingerprint


def test_a_second_correction_follows_the_first():
    data = csd.Data.from_arrays(np.eye(9), list("abc") * 3, valid_fraction=0)
    first = rows_on(data, [0], "relabel", label="b")
    corrected = data.apply(first)
    assert corrected.apply([rows_on(corrected, [0], "relabel", label="c"), first]).train.labels[0] == 2


@pytest.fixture(scope="module")
def biased():
    """Vectors in which a whole corner of each class has the next class's label, and their true labels."""
    random = np.random.default_rng(0)
    truth = random.integers(3, size=1500)
    x = random.normal(size=(1500, 8)) + 2.5 * np.eye(8)[truth]
    is_wrong = random.random(1500) < 0.6 / (1 + np.exp(2 - 2 * x[:, 7]))
    return csd.Data.from_arrays(x, (truth + is_wrong) % 3, valid_fraction=0), truth


def verdicts(ids, data, truth):
    is_right = data.train.labels[ids] == truth[ids]
    return pd.DataFrame({"id": ids, "action": np.where(is_right, "keep", "relabel"), "label": truth[ids]})


def test_the_spot_check_counts_the_errors_that_the_judge_has_learnt(biased):
    data, truth = biased
    wrong = data.train.labels != truth
    first = csd.audit(data)
    ids = first.spot_check.id.to_numpy()
    assert first.wrong_labels is None and len(set(ids)) == 100 and "do the spot check" in first.summary
    assert csd.audit(data, decisions=verdicts(ids[:20], data, truth)).wrong_labels is None
    assert set(csd.audit(data, seed=1).spot_check.id) != set(ids)

    second = csd.audit(data, decisions=verdicts(ids, data, truth))
    assert second.spot_check.equals(first.spot_check)
    assert second.wrong_labels.low < wrong.sum() < second.wrong_labels.high < 2 * wrong.sum()
    labels = second.table[second.table.kind == "label"]
    assert not labels.id.isin(ids).any() and labels.score[labels.flagged].min() > 0.25
    assert ((labels.suggested != labels.given) == (labels.score > 0.5))[labels.flagged].all()
    expected = int(second.summary.partition("should find about ")[2].split()[0])
    assert expected == pytest.approx(wrong[labels.id[:100]].sum(), abs=20)

    corrected = data.apply(second.decisions)
    third = csd.audit(corrected, decisions=second.decisions)
    assert third.wrong_labels.estimate == second.wrong_labels.estimate - wrong[ids].sum()
    assert third.decisions.action.tolist() == second.decisions.action.tolist()
    assert csd.audit(corrected, decisions=verdicts(ids, data, truth)).wrong_labels is None


def test_verdicts_on_the_top_of_the_queue_measure_nothing(biased):
    data, truth = biased
    top = csd.audit(data).table.query("kind == 'label'").id.to_numpy(int)
    assert csd.audit(data, decisions=verdicts(top, data, truth)).wrong_labels is None


def test_the_spot_check_survives_sorting_and_growth(biased):
    data, truth = biased
    review = csd.audit(data, decisions=verdicts(csd.audit(data).spot_check.id.to_numpy(), data, truth)).decisions
    x, labels = np.vstack([data.train.inputs()[::-1], np.eye(8)[:3]]), np.append(data.train.labels[::-1], [0, 1, 2])
    assert csd.audit(csd.Data.from_arrays(x, labels, valid_fraction=0), decisions=review).wrong_labels is not None


def test_the_judge_trusts_what_was_confirmed():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1], [210, 200])
    x = random.normal(size=(410, 8)) + 4 * np.outer(2 * labels - 1, np.eye(8)[0])
    x[:10] = random.normal(size=(10, 8)) + [4, 4, 0, 0, 0, 0, 0, 0]  # a corner of class 0 that lies beside class 1
    data = csd.Data.from_arrays(x, labels, valid_fraction=0)

    def suspicion(decisions):
        table = csd.audit(data, decisions=decisions).table.query("kind == 'label'")
        return table.set_index("id").score.reindex(range(7, 10), fill_value=0).sum()

    assert suspicion(pd.DataFrame({"id": range(7), "action": "keep"})) < suspicion(None)


def test_small_data_is_counted_exactly():
    labels = np.arange(40) % 2
    data = csd.Data.from_arrays(np.random.default_rng(0).normal(size=(40, 4)), labels, valid_fraction=0)
    truth = np.where(np.arange(40) < 3, 1 - labels, labels)
    assert csd.audit(data, decisions=verdicts(np.arange(40), data, truth)).wrong_labels == (3, 3, 3)


def test_the_stored_decisions_and_their_corrected_table():
    folder = Path(__file__).parent / "fixtures/review2"
    source = csd.load(folder / "texts.csv", valid_fraction=0)
    for corrected in (source.apply(folder / "decisions.csv"), csd.load(folder / "corrected.csv", valid_fraction=0)):
        assert corrected.train.ids.tolist() == [0, 1, 2, 4, 5, 6]
        assert corrected.train.labels.tolist() == [1, 0, 0, 1, 1, 0]


def twins(order=slice(None), ids=None):
    """Vectors of which rows 4 and 10 are exact copies with one label."""
    x = np.random.default_rng(0).normal(size=(40, 4))
    x[10] = x[4]
    return csd.Data.from_arrays(x[order], (np.arange(40) % 2)[order], ids=ids, valid_fraction=0)


def test_a_correction_that_was_carried_out_never_lands_on_a_copy():
    review = rows_on(twins(), [4], "relabel", label="1")
    corrected = twins().apply(review)
    again = csd.audit(corrected, decisions=review).decisions
    for data in (twins(), corrected):
        assert data.apply(again).train.labels[[4, 10]].tolist() == [1, 0]


def test_copies_with_numbers_of_their_own_are_told_apart_after_sorting():
    ids = np.arange(1000, 1040)
    review = rows_on(twins(ids=ids), [10], "drop", "copy")
    assert set(ids) - set(twins(slice(None, None, -1), ids[::-1]).apply(review).train.ids) == {1010}


def test_an_example_that_is_dropped_for_its_label_counts_as_wrong():
    review = pd.concat([rows_on(twins(), range(3), "drop"), rows_on(twins(), range(3, 40), "keep")])
    assert csd.audit(twins(), decisions=review).wrong_labels == (3, 3, 3)
