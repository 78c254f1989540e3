"""Data sets, pictures and clips are read as they were meant, and a failure of the machine is not their fault."""

from types import SimpleNamespace

import numpy as np
import pytest
import torchvision
from PIL import Image
from torch.utils.data import ConcatDataset, Subset

import curriculum_sd as csd
from curriculum_sd.data.sources.torch_datasets import declared_classes


def names_of(data):
    return [data.classes[label] for label in data.train.labels]


def numbered_folder(path, numbering):
    """An `ImageFolder` of two pictures a class, with a numbering of its own."""

    class Renumbered(torchvision.datasets.ImageFolder):
        def find_classes(self, directory):
            return sorted(numbering), numbering

    for shade, name in enumerate(numbering):
        (path / name).mkdir()
        for copy in range(2):
            Image.new("L", (4, 4), 10 * shade + copy).save(path / name / f"{copy}.png")
    return Renumbered(path)


@pytest.mark.parametrize(
    ("numbering", "declared", "names"),
    [
        ({"small": 0, "medium": 1, "large": 2}, ("small", "medium", "large"), ["large", "medium", "small"]),
        ({"a": 1, "b": 2, "c": 10**9}, None, ["a", "b", "c"]),
        ({"cat": 0, "lion": 0, "dog": 1}, ("cat or lion", "dog"), ["cat or lion", "dog", "cat or lion"]),
    ],
)
def test_class_to_idx_names_the_labels(tmp_path, numbering, declared, names):
    folder = numbered_folder(tmp_path, numbering)
    assert declared_classes(folder) == declared
    assert declared_classes(Subset(ConcatDataset([folder, folder]), [0])) == declared
    assert names_of(csd.Data.from_datasets(Subset(folder, [0, 2, 4]), valid_fraction=0)) == names


def test_synonyms_in_class_to_idx_leave_the_classes_alone():
    """As in torchvision's ImageNet, where two classes are called crane."""
    dataset = SimpleNamespace(classes=[("crane",), ("crane", "hoist")], class_to_idx={"crane": 1, "hoist": 1})
    assert declared_classes(dataset) == ("('crane',)", "('crane', 'hoist')")


class HubDataset(list):
    """What we use of a Hugging Face data set: dict items, and `features` in which a `ClassLabel` has `names`."""

    def __init__(self, labels, **class_labels):
        pictures = [Image.new("RGB", (4, 4), (row, 0, 0)) for row in range(len(labels))]
        for picture, label in zip(pictures, labels, strict=True):
            self.append({"path": "x.png", "img": picture} | dict.fromkeys(class_labels, label))
        self.features = {"img": object()} | {key: SimpleNamespace(names=names) for key, names in class_labels.items()}


@pytest.mark.parametrize("key", ["label", "diagnosis"])
def test_dict_items_with_a_class_label(key):
    dataset = Subset(HubDataset([1, 0, 1], **{key: ["sick", "healthy"]}), [0, 1, 2])
    assert declared_classes(dataset) == ("sick", "healthy")
    data = csd.Data.from_datasets(dataset, valid_fraction=0)
    assert names_of(data) == ["healthy", "sick", "healthy"]
    assert data.train.inputs()[:, 0, 0, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (HubDataset([0, 1], fine_label=["a", "b"], coarse_label=["c", "d"]), "'fine_label'.*select_columns"),
        (HubDataset([0, -1], label=["a", "b"]), "not '-1'. Leave out"),
        ({"train": HubDataset([0, 1], label=["a", "b"])}, "Pass one data set"),
        ([{"text": "good", "label": 1}, {"text": "bad", "label": 0}], "load"),
        ([{"a": np.zeros(2), "b": 1}], "not clear which"),
    ],
)
def test_unclear_dict_items_are_refused(dataset, message):
    with pytest.raises(ValueError, match=message):
        csd.Data.from_datasets(dataset)
