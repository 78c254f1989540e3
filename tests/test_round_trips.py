"""Every table that the library writes reads back the same, whatever characters a name holds."""

import numpy as np
import pandas as pd
import pytest
from helpers import write_image
from scipy.special import expit

import curriculum_sd as csd
from curriculum_sd.data.probabilities import read_probabilities
from curriculum_sd.data.scores import save_scores
from curriculum_sd.data.tables import read_table, write_table

AWKWARD = ["+ve", "-ve", "None", "NA", "nan", "01", "1", "1e5", "-1", "true", "=1+1", "'=1+1", "'tis", "'", "@home"]
AWKWARD += [" cat", "cat ", "cat", " ", '"', '"a"', 'a"b', "a,b", "a;b;c;d", "a\tb", "a\nb", "#N/A", "猫", "قطة", "é"]
PIECES = [*"'\"=+-@ ,;\t\n.#\\01ea", "é", "猫", "🐈", "\N{NO-BREAK SPACE}", "\N{LINE SEPARATOR}", "\ufeff", "None"]
each_seed = pytest.mark.parametrize("seed", range(12))


def names(rng, count, pieces=PIECES):
    """Distinct names, of which about half are known troublemakers and the rest are random."""
    random = ["".join(rng.choice(pieces, rng.integers(1, 5))) for _ in AWKWARD]
    return [str(name) for name in rng.permutation(sorted({*AWKWARD, *random}))[:count]]


def awkward_data(rng, pieces=PIECES):
    labels = names(rng, 6, pieces) * 4
    return csd.Data.from_arrays(np.eye(24), labels, ids=names(rng, 24, pieces), valid_fraction=0)


def label_names(data):
    return [data.classes[label] for label in data.train.labels]


@each_seed
def test_score_files(tmp_path, seed):
    rng = np.random.default_rng(seed)
    pieces = [*PIECES, "\r", "\r\n"]
    data = awkward_data(rng, pieces)
    titles = [*(f"{name}x{number}" for number, name in enumerate(names(rng, 3, pieces))), "AUM", "aum"]
    written = [csd.Scores.from_values(rng.normal(size=24), data, name=title) for title in titles]
    path = save_scores(written, tmp_path / ["s.csv", "s.tsv"][seed % 2])
    for scores in written:
        for read in (csd.Scores.load(path, column=scores.name), csd.Scores.load(path, data, column=scores.name)):
            assert read.to_frame().equals(scores.to_frame())


def issue_table(data, odds, suggested):
    names = np.array(data.classes, dtype=object)
    columns = {"suspicion": expit(odds), "given": names[data.train.labels], "suggested": names[suggested]}
    return pd.DataFrame(columns | {"flagged": odds > 0}, pd.Index(data.train.ids, name="id"))


@each_seed
def test_tables_of_issues(tmp_path, seed):
    rng = np.random.default_rng(seed)
    data = awkward_data(rng, [*PIECES, "x\ry"])
    issues = issue_table(data, rng.normal(size=24), rng.integers(6, size=24))
    path = write_table(issues.reset_index(), tmp_path / "issues.csv")
    expected = csd.recommended_curriculum(issues, data)
    for given in (path, pd.read_csv(path, dtype=str, keep_default_na=False)):
        curriculum = csd.recommended_curriculum(given, data)
        assert curriculum.scores.values.tolist() == expected.scores.values.tolist()
        assert curriculum.pacing == expected.pacing
        assert csd.issue_gallery(given, data)._repr_html_() == csd.issue_gallery(issues, data)._repr_html_()


@pytest.mark.parametrize("classes", [("+ve", "-ve"), ("01", "02"), ("None", "some"), ("true", "false"), ("1.50", "2")])
def test_tables_that_plain_pandas_has_read(tmp_path, rng, classes):
    data = csd.Data.from_arrays(np.eye(8), classes * 4, ids=[f"{row:03}" for row in range(8)], valid_fraction=0)
    issues = issue_table(data, rng.normal(size=8), rng.integers(2, size=8))
    mangled = pd.read_csv(write_table(issues.reset_index(), tmp_path / "issues.csv"))
    assert csd.issue_gallery(mangled, data)._repr_html_() == csd.issue_gallery(issues, data)._repr_html_()
    assert np.allclose(csd.recommended_curriculum(mangled, data).scores.values, issues.suspicion.sort_index())

    review = pd.DataFrame({"id": data.train.ids, "action": "relabel", "label": classes[::-1] * 4})
    assert label_names(data.apply(pd.read_csv(write_table(review, tmp_path / "d.csv")))) == list(classes[::-1] * 4)

    values = rng.dirichlet([1, 1], 8)
    table = pd.DataFrame(values, pd.Index(data.train.ids, name="id"), data.classes).iloc[::-1, ::-1]
    path = write_table(table.reset_index(), tmp_path / "p.csv")
    annotated = write_table(table.rename_axis("ID").reset_index().assign(note="seen"), tmp_path / "annotated.csv")
    for given in (path, annotated, pd.read_csv(path), table.rename_axis("ID ").reset_index()):
        assert np.allclose(read_probabilities(given, data), values)


def test_names_that_pandas_has_made_alike_are_refused(tmp_path):
    data = csd.Data.from_arrays(np.eye(4), ["NA", "None"] * 2, valid_fraction=0)
    path = write_table(issue_table(data, np.zeros(4), data.train.labels).reset_index(), tmp_path / "issues.csv")
    with pytest.raises(ValueError, match="could be any of 'NA', 'None'.*Pass the path"):
        csd.recommended_curriculum(pd.read_csv(path), data)


@each_seed
def test_decisions(tmp_path, seed):
    rng = np.random.default_rng(seed)
    data = awkward_data(rng, [*PIECES, "x\ry"])
    labels = [data.classes[label] for label in rng.permutation(data.train.labels)]
    review = pd.DataFrame({"split": "train", "id": data.train.ids, "action": "relabel", "label": labels})
    review.loc[0, "action"] = "drop"
    path = write_table(review.sample(frac=1, random_state=seed), tmp_path / "d.csv")
    for given in (review, path, pd.read_csv(path, dtype=str, keep_default_na=False)):
        corrected = data.apply(given)
        assert corrected.train.ids.tolist() == data.train.ids[1:].tolist() and label_names(corrected) == labels[1:]


@each_seed
def test_manifests_of_texts(tmp_path, seed):
    rng = np.random.default_rng(seed)
    classes = [f"{name}{number}" for number, name in enumerate(names(rng, 3))] + [AWKWARD[seed]]
    rows = pd.DataFrame({"id": names(rng, 24), "text": names(rng, 24), "label": classes * 6})
    data = csd.load(write_table(rows, tmp_path / "source.csv"), valid_fraction=0)
    assert [data.train.ids.tolist(), data.train.texts.tolist(), label_names(data)] == rows.T.to_numpy().tolist()
    data = csd.load(tmp_path / "source.csv")
    assert csd.load(data.to_manifest(tmp_path / ["m.csv", "m.tsv"][seed % 2])).fingerprint == data.fingerprint


@pytest.mark.parametrize("seed", range(4))
def test_manifests_of_files(tmp_path, seed):
    rng = np.random.default_rng(seed)
    usable = [name for name in names(rng, 60) if not set(name) & set("/\\") and not name.startswith(".")]
    for number, name in enumerate(usable[:12]):
        write_image(tmp_path / "photos" / usable[-1 - number % 3] / f"{name}.png", (20 * number, 0, 0))
    data = csd.load(tmp_path / "photos")
    assert csd.load(data.to_manifest(tmp_path / "photos/m.csv")).fingerprint == data.fingerprint


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("later", ["plain,b", 'a 12" record,b', '"quoted",b'])
def test_an_unclosed_quotation_is_refused_by_line(tmp_path, separator, later):
    (tmp_path / "t.csv").write_text(f'text,label\nfine,a\n"open,a\nlost,b\n{later}\nlast,a\n'.replace(",", separator))
    with pytest.raises(ValueError, match="line 3: .* opens a quotation and does not close it"):
        read_table(tmp_path / "t.csv")


def test_quotation_marks_that_lose_no_row_are_read(tmp_path):
    (tmp_path / "t.csv").write_text('text,size"\n"Great" film,1\n5" by 7",2\n"two\n""lines""" ,3\n"",4')
    assert read_table(tmp_path / "t.csv").text.tolist() == ["Great film", '5" by 7"', 'two\n"lines"', ""]


def test_the_single_column_of_a_binary_model(rng):
    data = csd.Data.from_arrays(np.eye(6), ["cat", "dog"] * 3, ids=list("abcdef"), valid_fraction=0)
    cat = pd.Series(rng.random(6), list("abcdef"), name="cat")
    for given in (cat[::-1], cat.to_frame(), (1 - cat).rename("dog").rename_axis("id").reset_index()):
        assert np.allclose(read_probabilities(given, data), np.column_stack([cat, 1 - cat]))
    for given in (cat.to_numpy(), cat.to_numpy()[:, None], cat.rename("score"), cat.rename(None)):
        with pytest.raises(ValueError, match="If p is the probability of 'dog'.*logit"):
            read_probabilities(given, data)
    with pytest.raises(ValueError, match="For logits"):
        read_probabilities(cat - 2, data)
    with pytest.raises(ValueError, match="If they are logits"):
        read_probabilities(rng.normal(size=(6, 2)), data)
