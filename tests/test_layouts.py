"""The folders of well-known data sets and exports, in miniature. Each loads, or a message names what to load it by."""

import re
import warnings
import zlib
from collections import Counter

import pytest
from helpers import write_image, write_tone

import curriculum_sd as csd
from curriculum_sd.base.storage import write_text

PETS = ("cat", "dog")


@pytest.fixture
def top(tmp_path):
    return tmp_path / "set"


def make(folder, names):
    """Write a distinct picture, clip or text under each name."""
    for name in names:
        code = zlib.crc32(name.encode())
        if name.endswith(".wav"):
            write_tone(folder / name, 200 + code % 3000, seconds=0.05)
        elif name.lower().endswith((".png", ".jpg", ".jpeg", ".ppm")):
            write_image(folder / name, tuple(code.to_bytes(4)[:3]))
        else:
            write_text(folder / name, f"the text {code}")
    return names


def lines(file, rows):
    return write_text(file, "\n".join(rows) + "\n")


def said(source, **options):
    """The notes of a load, or the text of its refusal."""
    try:
        return " ".join(csd.load(source, valid_fraction=0, **options).notes)
    except (ValueError, FileNotFoundError) as error:
        return str(error)


def follow(message, **options):
    """Run the first line to type that a message gives."""
    line = re.search(r"load\('.*?'\]?\)(?=\.( |$))", message)[0]
    return eval(line, {"load": lambda source, **given: csd.load(source, valid_fraction=0, **given | options)})


def whole(source, **options):
    return csd.load(source, valid_fraction=0, **options)


def labels(data, split="train"):
    part = data.splits[split]
    return {name: data.classes[code] for name, code in zip(part.ids, part.labels, strict=True)}


def quietly(source, **options):
    with warnings.catch_warnings(action="error", category=csd.Notice):
        return csd.load(source, valid_fraction=0, **options)


def test_imagenet_and_tiny_imagenet(top):
    make(top, [f"train/{name}/images/{name}_{row}.JPEG" for name in ("n01", "n02") for row in range(2)])
    make(top, ["val/images/val_0.JPEG", "val/images/val_1.JPEG", "test/images/test_0.JPEG"])
    lines(top / "train/n01/n01_boxes.txt", ["n01_0.JPEG\t0\t1\t2\t3"])
    lines(top / "wnids.txt", ["n01", "n02"])
    lines(top / "val/val_annotations.txt", ["val_0.JPEG\tn02\t0\t32\t44\t62", "val_1.JPEG\tn01\t5\t2\t4\t6"])
    message = said(top)
    assert "valid split has no training class" in message and "wnids" not in message
    expected = {"val/images/val_0.JPEG": "n02", "val/images/val_1.JPEG": "n01"}
    assert labels(follow(message), "valid") == expected
    solution = lines(
        top.parent / "solution.csv", ["ImageId,PredictionString", "val_0,n02 1 2 3 4", "val_1,n01 1 2 3 4"]
    )
    assert labels(csd.load(top, valid_list=solution), "valid") == expected
    with pytest.raises(ValueError, match="no class folder: 'val/images/val_0.JPEG'.*'n01', 'n02'"):
        csd.load(top, valid_list=lines(solution, ["val_0.JPEG 65"]))


def test_imagenette_names_its_noisy_labels(top):
    names = make(top, [f"{split}/{pet}/{row}.JPEG" for split in ("train", "val") for pet in PETS for row in range(2)])
    rows = [f"{name},{name.split('/')[1]},{PETS[row % 2]},{name[0] == 'v'}" for row, name in enumerate(names)]
    lines(top / "noisy_imagenette.csv", ["path,noisy_labels_0,noisy_labels_50,is_valid", *rows])
    data = csd.load(top)
    assert data.classes == PETS and len(data.valid) == 4 and "noisy_imagenette.csv" in data.notes[-1]


def test_oxford_pets(top):
    stems = [f"{breed}_{row}" for breed in ("Abyssinian", "great_pyrenees") for row in range(3)]
    make(top, [f"images/{stem}.jpg" for stem in stems] + [f"annotations/trimaps/{stem}.png" for stem in stems])
    lines(top / "annotations/trainval.txt", [f"{stem} 1 1 1" for stem in stems if stem[-1] != "2"])
    lines(top / "annotations/test.txt", [f"{stem} 1 1 1" for stem in stems if stem[-1] == "2"])
    message = said(top)
    assert "examples and their annotations" in message and "annotations/test.txt" in message
    data = whole(top, label_pattern=r"images/(.+)_\d+")
    assert labels(data) == {f"images/{stem}.jpg": stem[:-2] for stem in stems}
    assert "test_list='annotations/test.txt'" in data.notes[0]
    data = follow(data.notes[0], exclude="trimaps")
    assert data.valid.ids.tolist() == ["images/Abyssinian_2.jpg", "images/great_pyrenees_2.jpg"] and not data.notes


def test_oxford_flowers_and_stanford_dogs_name_their_matlab_files(top):
    make(top / "flowers", ["jpg/image_00001.jpg", "jpg/image_00002.jpg", "imagelabels.mat", "setid.mat"])
    assert re.search("one class only.*'imagelabels.mat', 'setid.mat'.*to a table", said(top / "flowers"))
    make(
        top / "dogs", [f"Images/n0-{pet}/n0_{pet}.jpg" for pet in PETS] + ["Annotation/n0-cat/n0_cat", "test_list.mat"]
    )
    assert re.search(r"load \S*Images\..*'test_list.mat'", said(top / "dogs"))
    assert "'../test_list.mat'" in said(top / "dogs/Images")


def test_cub_names_its_split(top):
    names = make(
        top / "images", [f"00{code}.{pet}/{pet}_{row}.jpg" for code, pet in enumerate(PETS) for row in range(2)]
    )
    lines(top / "images.txt", [f"{row} {name}" for row, name in enumerate(names)])
    lines(top / "train_test_split.txt", [f"{row} {row % 2}" for row in range(4)])
    for source in (top, top / "images"):
        assert "train_test_split.txt" in said(source)


def test_food101(top):
    make(top, [f"images/{dish}/{code}{row}00.jpg" for code, dish in enumerate(["pho", "ramen"], 1) for row in range(2)])
    lines(top / "meta/train.txt", ["pho/1000", "ramen/2000"])
    lines(top / "meta/test.txt", ["pho/1100", "ramen/2100"])
    lines(top / "meta/classes.txt", ["pho", "ramen"])
    write_text(top / "meta/train.json", '{"pho": ["pho/1000"], "ramen": ["ramen/2000"]}')
    assert re.search(r"load \S*images\..*meta/test.txt", said(top))
    data = follow(said(top / "images"))
    assert labels(data, "valid") == {"pho/1100.jpg": "pho", "ramen/2100.jpg": "ramen"} and not data.notes


@pytest.mark.parametrize("extra", ["BACKGROUND_Google", "257.clutter", "test", "unlabeled", "masks"])
def test_a_folder_of_extras_is_named(top, extra):
    make(top, [f"{name}/image_000{row}.jpg" for name in (*PETS, extra) for row in range(2)])
    assert extra in csd.load(top).classes
    data = follow(said(top))
    assert data.classes == PETS and not data.notes


@pytest.mark.parametrize("mask", ["{}/masks/{}.png", "{}/images/{}_mask.png"])
def test_masks_inside_the_classes_are_named(top, mask):
    pictures = make(top, [f"{pet}/images/{row}.png" for pet in PETS for row in range(2)])
    make(top, [mask.format(pet, row) for pet in PETS for row in range(2)])
    assert follow(said(top)).train.ids.tolist() == pictures


def test_eurosat_with_a_table_for_each_split(top):
    names = make(top, [f"{pet}/{pet}_{row}.jpg" for pet in PETS for row in range(3)])
    assert quietly(top).classes == PETS
    for offset, split in enumerate(["train", "validation", "test"]):
        rows = [f"7,{name},{code},{name[:3]}" for code, name in enumerate(names[offset::3])]
        lines(top / f"{split}.csv", [",Filename,Label,ClassName", *rows])
    assert "'train.csv'" in said(top)
    data = whole(top, label_column="ClassName")
    assert [split.ids.tolist() for split in data.splits.values()] == [names[0::3], names[1::3], names[2::3]]


def test_gtsrb(top):
    names = make(top, [f"Train/{sign}/0000{sign}_0000{row // 2}_0000{row}.png" for sign in (0, 7) for row in range(4)])
    make(top, ["Test/00000.png", "Test/00001.png", "Meta/0.png"])
    lines(top / "Train.csv", ["Width,ClassId,Path", *(f"{row},{name[6]},{name}" for row, name in enumerate(names))])
    lines(top / "Test.csv", ["Width,ClassId,Path", "1,7,Test/00000.png", "2,0,Test/00001.png"])
    message = said(top)
    assert "'Test.csv'" in message and "frames of one sign" in message
    assert labels(whole(top, label_column="ClassId"), "valid") == {"Test/00000.png": "7", "Test/00001.png": "0"}


def test_ham10000(top):
    names = make(top, [f"HAM10000_images_part_{1 + row // 4}/ISIC_00{row}.jpg" for row in range(8)])
    truth = ["mel", "mel", "nv", "nv"] * 2
    rows = [f"HAM_{row // 2},ISIC_00{row},{truth[row]}" for row in range(8)]
    table = lines(top / "HAM10000_metadata.csv", ["lesion_id,image_id,dx", *rows])
    assert re.search("HAM10000_metadata.csv.*label_column='dx'", said(top))
    assert "group_column='lesion_id'" in said(top, label_column="dx")
    assert labels(csd.load(top, label_column="dx", valid_fraction=0)) == dict(zip(names, truth, strict=True))
    table.rename(top / "lesions.csv")
    message = said(top)
    assert "not named like classes" in message and "'lesions.csv'" in message
    assert labels(whole(top / "lesions.csv", label_column="dx")) == dict(zip(names, truth, strict=True))


def test_isic_with_its_ground_truth(top):
    make(top, [f"ISIC_2019_Training_Input/ISIC_00{row}.jpg" for row in range(4)])
    rows = [f"ISIC_00{row},{row % 2}.0,{1 - row % 2}.0,0.0" for row in range(4)]
    table = lines(top / "ISIC_2019_Training_GroundTruth.csv", ["image,MEL,NV,UNK", *rows])
    assert table.name in said(top)
    assert list(labels(whole(table)).values()) == ["NV", "MEL"] * 2


@pytest.mark.parametrize(("train", "test"), [("train", "test1"), ("train/train", "test1/test1"), ("train", "test")])
def test_dogs_vs_cats(top, train, test):
    names = make(top, [f"{train}/{pet}.{row}.jpg" for pet in PETS for row in range(2)])
    make(top, [f"{test}/1.jpg"])
    lines(top / "sampleSubmission.csv", ["id,label", "1,0"])
    with pytest.raises(ValueError, match="label_pattern"):
        csd.load(top)
    data = whole(top, label_pattern=r"(cat|dog)\.")
    assert labels(data) == dict(zip(names, ["cat", "cat", "dog", "dog"], strict=True))
    assert len(data.notes) == 1 and "do not match label_pattern" in data.notes[0]


def test_speech_commands(top):
    make(top, [f"{word}/{speaker}_nohash_{take}.wav" for word in ("no", "up") for speaker in "abc" for take in (0, 1)])
    make(top, ["_background_noise_/hum.wav"])
    lines(top / "validation_list.txt", ["no/a_nohash_0.wav", "up/a_nohash_1.wav"])
    lines(top / "testing_list.txt", ["up/b_nohash_0.wav"])
    message = said(top)
    assert "'_background_noise_' holds extras" in message and "group_pattern='([^/]+)_nohash_'" in message
    data = follow(message)
    assert data.classes == ("no", "up") and [len(split) for split in data.splits.values()] == [9, 2, 1]
    assert data.test.ids.tolist() == ["up/b_nohash_0.wav"]


def test_esc50_and_urbansound(top):
    names = make(
        top / "esc/audio", [f"{1 + row // 2}-{100 + row // 2}-{'AB'[row % 2]}-{row // 2}.wav" for row in range(4)]
    )
    rows = [f"{name},{name[0]},{name[-5]},{PETS[row // 2]},False,{name[2:5]}" for row, name in enumerate(names)]
    table = lines(top / "esc/meta/esc50.csv", ["filename,fold,target,category,esc10,src_file", *rows])
    assert f"folder={(top / 'esc').as_posix()!r}" in said(table)
    assert "meta/esc50.csv" in said(top / "esc")
    data = whole(table, folder=top / "esc", label_column="category")
    assert data.classes == PETS and "group_column='src_file'" in data.notes[-1]

    names = make(top / "urban/audio", [f"fold{1 + row // 2}/{row // 2}00-{row % 2}-0-{row}.wav" for row in range(4)])
    rows = [f"{name[6:]},{name[6:9]},{name[4]},{row % 2},{PETS[row % 2]}" for row, name in enumerate(names)]
    table = lines(top / "urban/metadata/UrbanSound8K.csv", ["slice_file_name,fsID,fold,classID,class", *rows])
    for source in (top / "urban", top / "urban/audio"):
        assert table.name in said(source)
        data = whole(table, folder=source, label_column="class")
        assert list(labels(data).values()) == [*PETS, *PETS] and "'fsID', 'fold'" in data.notes[-1]


def test_gtzan(top):
    make(top, [f"genres_original/{genre}/{genre}.0000{row}.wav" for genre in ("jazz", "pop") for row in range(2)])
    make(top, [f"images_original/{genre}/{genre}00000.png" for genre in ("jazz", "pop")])
    assert "kind='image' or 'audio'" in said(top)
    assert re.search(r"load \S*genres_original\.", said(top, kind="audio"))
    assert quietly(top / "genres_original").classes == ("jazz", "pop")


def test_ravdess(top):
    make(top, [f"Actor_0{actor}/03-01-0{mood}-01-01-01-0{actor}.wav" for actor in (1, 2) for mood in (3, 4)])
    message = said(top)
    assert "'Actor_01', 'Actor_02'" in message and "clips of one actor" in message
    assert list(labels(whole(top, label_pattern=r"/\d+-\d+-(\d+)")).values()) == ["03", "04"] * 2


def test_fsd50k_is_multi_label(top):
    make(top, ["FSD50K.dev_audio/64760.wav", "FSD50K.dev_audio/16399.wav", "FSD50K.dev_audio/16401.wav"])
    rows = ['64760,"Guitar,Plucked,Music",train', '16399,"Piano,Music",train', '16401,"Bark,Dog",val']
    table = lines(top / "FSD50K.ground_truth/dev.csv", ["fname,labels,split", *rows])
    assert "dev.csv" in said(top)
    with pytest.raises(ValueError, match="Multi-label"):
        whole(table, folder=top)


def test_imdb_and_newsgroups(top):
    make(
        top / "imdb",
        [f"{split}/{mood}/{row}_7.txt" for split in ("train", "test") for mood in ("neg", "pos") for row in (0, 1)],
    )
    make(top / "imdb", ["train/unsup/0_0.txt", "train/urls_pos.txt", "imdb.vocab", "README"])
    data = csd.load(top / "imdb")
    assert data.classes == ("neg", "pos") and len(data.train) == 4 and "'unsup'" in data.notes[0]
    make(top / "news", ["20news-bydate-train/sci.med/59001", "20news-bydate-train/rec.autos/101551"])
    assert "add .txt to their names" in said(top / "news")


def test_kaggle_with_the_same_names_in_train_and_test(top):
    make(top, [f"{split}/{row}.png" for split in ("train", "test") for row in range(4)])
    lines(top / "train.csv", ["id,label", *(f"{row},{PETS[row % 2]}" for row in range(4))])
    lines(top / "test.csv", ["id", "0", "1"])
    data = csd.load(top, valid_fraction=0)
    assert labels(data) == {f"train/{row}.png": PETS[row % 2] for row in range(4)}
    assert data.notes == ("test.csv has no labels, and is left out.",)


def test_roboflow_folders_with_copies(top):
    make(top, [f"train/{pet}/{pet}{row // 3}_jpg.rf.{row:032x}.jpg" for pet in PETS for row in range(15)])
    make(top, ["README.roboflow.txt", "README.dataset.txt"])
    pattern = re.search("group_pattern='(.*?)'", said(top))[1]
    data = csd.load(top, group_pattern=pattern)
    held = Counter(name.split("_")[0] for name in data.valid.ids)
    assert set(held.values()) == {3} and len(data.notes) == 1


def test_roboflow_tables_and_boxes(top):
    for split in ("train", "valid"):
        make(top / "classes" / split, [f"{split}{row}.jpg" for row in range(4)])
        rows = [f"{split}{row}.jpg, {row % 2}, {1 - row % 2}" for row in range(4)]
        table = lines(top / "classes" / split / "_classes.csv", ["filename, person, dog", *rows])
        make(top / "yolo" / split, ["images/a.jpg", "images/b.jpg", "labels/a.txt", "labels/b.txt"])
    expected = {f"valid/valid{row}.jpg": ["dog", "person"][row % 2] for row in range(4)}
    assert labels(quietly(top / "classes"), "valid") == expected
    assert re.search("Only _classes.csv is read.*'train/_classes.csv'", said(table))
    assert "one class only, 'images'" in said(top / "yolo")


def test_hugging_face_folders(top):
    for split in ("train", "test"):
        make(top / split, [f"{split}{row}.png" for row in range(4)])
        rows = [f'{{"file_name": "{split}{row}.png", "label": "{PETS[row % 2]}"}}' for row in range(4)]
        lines(top / split / "metadata.jsonl", rows)
    assert labels(quietly(top), "valid") == {f"test/test{row}.png": PETS[row % 2] for row in range(4)}
    assert labels(quietly(top / "train")) == {f"train{row}.png": PETS[row % 2] for row in range(4)}


def test_caffe_lists(top):
    for split in ("train", "val"):
        make(top / split, ["a 1.jpg", "b.jpg"])
        lines(top / f"{split}.txt", ["a 1.jpg 0", "b.jpg 1"])
    data = csd.load(top)
    assert labels(data, "valid") == {"val/a 1.jpg": "0", "val/b.jpg": "1"}


def test_a_table_beside_class_folders_is_named_unless_it_is_our_own_result(top):
    names = make(top, [f"{pet}/{pet}{row}.png" for pet in PETS for row in range(2)])
    csd.scoring.stddev(quietly(top)).save(top / "scores.csv")
    assert not quietly(top).notes
    table = lines(top / "list.csv", ["path,label", *(f"{name},{name[-5]}" for name in names)])
    assert "'list.csv'" in said(top) and list(labels(whole(table)).values()) == ["0", "1", "0", "1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "cats"}, "exclude='cats' matches no file"),
        ({"label_pattern": "([0-9]{4})"}, "label_pattern.*matches none"),
        ({"valid_list": "absent.txt"}, "'absent.txt' is neither in"),
        ({"valid_list": "wrong.txt"}, "1 lines of .* 'line 2: cat/9.png'"),
        ({"valid_list": "held.txt", "test_list": "held.txt"}, "in both valid_list and test_list"),
        ({"label_column": "kind"}, "label_column= is for a table"),
    ],
)
def test_bad_folder_options(top, options, message):
    make(top, [f"{pet}/{row}.png" for pet in PETS for row in range(2)])
    lines(top / "held.txt", ["cat/0.png"])
    lines(top / "wrong.txt", ["cat/0.png", "cat/9.png"])
    assert re.search(message, said(top, **options))
