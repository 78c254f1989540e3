"""A column of the frame or table that made the data lands on its own examples, wherever it is joined."""

import numpy as np
import pandas as pd
import pytest
from helpers import image_folder

import curriculum_sd as csd

INDEXES = {
    "shuffled": lambda rng: rng.permutation(60),
    "filtered": lambda rng: np.sort(rng.choice(90, 60, replace=False)),
    "repeated": lambda rng: np.arange(60) % 30,
    "named id": lambda rng: pd.Index(rng.permutation(60), name="id"),
    "text": lambda rng: [f"row {number}" for number in rng.permutation(60)],
}


@pytest.fixture(params=INDEXES)
def frame(request, rng):
    columns = {"snr": rng.normal(size=60).astype(np.float32), "y": np.arange(60) % 2, "group": np.arange(60) // 3}
    return pd.DataFrame(columns, index=INDEXES[request.param](rng))


@pytest.mark.parametrize("valid_fraction", [0, 0.2])
def test_a_frames_columns_follow_its_rows(frame, valid_fraction):
    data = csd.Data.from_arrays(frame[["snr"]], frame.y, groups=frame.group, valid_fraction=valid_fraction)
    own = data.train.inputs()[:, 0]
    assert csd.Scores.from_values(frame.snr, data).values.tolist() == own.tolist()
    assert csd.Features.from_values(frame[["snr"]], data).train[:, 0].tolist() == own.tolist()
    assert data.train.groups.astype(int).tolist() == (data.train.ids // 3).tolist()
    assert data.with_labels((frame.snr > 0).astype(int)).train.labels.tolist() == (own > 0).tolist()
    probabilities = pd.DataFrame({"0": 0.9 - 0.8 * frame.y, "1": 0.1 + 0.8 * frame.y})
    assert csd.label_issues(data, probabilities=probabilities).attrs["agreement"] == 1


def test_an_index_that_could_be_ids_or_row_labels_is_refused(rng):
    frame = pd.DataFrame({"snr": rng.normal(size=60), "y": np.arange(60) % 2}, index=rng.permutation(60))
    data = csd.Data.from_arrays(frame[["snr"]], frame.y)
    with pytest.raises(ValueError, match="ids or the labels of a table's rows"):
        csd.Scores.from_values(frame.snr.sort_values(), data)
    by_id = pd.Series(np.arange(60.0)).iloc[::-1].rename_axis("id")
    assert csd.Scores.from_values(by_id, data).values.tolist() == data.train.ids.tolist()
    with pytest.raises(ValueError, match="ids or the labels of a table's rows"):
        csd.label_issues(frame.y, probabilities=pd.DataFrame(np.full((60, 2), 0.5)))


@pytest.mark.parametrize("ids", ["permuted", "from one", "text", None])
@pytest.mark.parametrize("splits", [False, True])
def test_a_tables_column_follows_its_rows(tmp_path, rng, ids, splits):
    table = pd.DataFrame({"text": [f"words {row}" for row in range(60)], "label": ["a", "b"] * 30})
    if ids:
        table["id"] = {"permuted": rng.permutation(60), "from one": table.index + 1, "text": "t" + table.text}[ids]
    if splits:
        table["split"] = rng.choice(["train", "test"], 60, p=[0.7, 0.3])
    table.assign(number=table.index).to_csv(tmp_path / "t.csv", index=False)
    data = csd.load(tmp_path / "t.csv", text_column="text")
    values = csd.Scores.from_values(pd.read_csv(tmp_path / "t.csv").number, data).values
    assert [f"words {value:.0f}" for value in values] == data.train.texts.tolist()


def test_a_manifests_column_follows_its_rows_in_any_order(tmp_path):
    folder = image_folder(tmp_path / "photos", ("a", "b"), count=10)
    names = [f"{label}/{number}.png" for number in range(10) for label in "ba"]
    table = pd.DataFrame({"path": names, "label": [name[0] for name in names], "number": range(20)})
    table.to_csv(folder / "list.csv", index=False)
    data = csd.load(folder / "list.csv")
    for column in (table.number, table.number.iloc[::-1]):
        values = csd.Scores.from_values(column, data).values
        assert [names[int(value)] for value in values] == data.train.ids.tolist()
