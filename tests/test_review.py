"""The review page in headless Chromium, from the keyboard to the corrected data set, and its size."""

import base64
import hashlib
import io
import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile
from helpers import sound_folder
from page_checks import CHROMIUM
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import curriculum_sd as csd
from curriculum_sd.auditing import review
from curriculum_sd.auditing.findings import Inspection
from curriculum_sd.auditing.review import MEDIA, fitted_clip, image_media, page_bytes
from curriculum_sd.data.dataset import all_examples
from curriculum_sd.data.tables import read_table, write_table

MATERIALS = ("glass", "metal", "paper")
KINDS = ["label", "copy", "leak", "odd"]
AWKWARD = ["<script>alert(1)</script>", "</script><!--", "=1+1", "'=2", '"a", b', " padded ", "-5", "-x", "@é\nb", "$&"]


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """A page with empty storage. A script error, an alert or a request for anything but a file fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1300, "height": 800}, offline=True) as context:
        context.set_default_timeout(20_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda sent: sent.url.startswith(("file:", "data:", "blob:")) or faults.append(sent.url))
        context.on("dialog", lambda dialog: (dialog.type == "alert" and faults.append("alert"), dialog.accept()))
        yield context.new_page()
    assert faults == []


def made_up(data, rows):
    """An audit with these findings, whatever the data is like."""
    blank = {"split": "train", "kind": "label", "score": 1.0, "flagged": True, "cluster": -1, "reason": "A reason."}
    blank |= dict.fromkeys(["related_split", "related_id", "suggested", "id", "given"])
    table = pd.DataFrame([blank | row for row in rows], columns=list(blank), dtype=object).astype({"flagged": bool})
    points = {}
    for name, split in data.splits.items():
        angles = np.linspace(0, 3, len(split), dtype=np.float32)
        points[name] = np.column_stack([np.cos(angles), np.sin(angles)])
    return csd.Audit(
        Inspection(
            data=data,
            table=table,
            points=points,
            by_class=pd.DataFrame(1, index=data.classes, columns=["examples", *KINDS]),
            confusions=pd.DataFrame({"given": [data.classes[0]], "suggested": [data.classes[1]], "count": [2]}),
            notices=("A <i>notice</i>.",),
            judge="A judge.",
        )
    )


def numbered(count=200, classes=2, shift=0):
    """Vectors whose label is the row number modulo the number of classes."""
    x = np.arange(count, dtype=float)[:, None] + shift
    return csd.Data.from_arrays(x, np.arange(count) % classes, x, np.arange(count) % classes)


def show(page, audit, file):
    page.goto(audit.save_review(file).as_uri())


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def download(page, file):
    with page.expect_download() as started:
        page.keyboard.press("s")
    assert started.value.suggested_filename == "decisions.csv"
    started.value.save_as(file)
    return file


def stored_rows(page):
    reviews = page.evaluate("Object.entries(localStorage).filter(([key]) => key.includes('.review.'))")
    return [row for _, text in reviews for row in json.loads(text)["decisions"]]


def decided(page, about=None):
    """Each decided id's new class, or else its action."""
    return {row["id"]: row["label"] or row["action"] for row in stored_rows(page) if about in (None, row["about"])}


def load_csv(page, text):
    page.set_input_files("#load-file", {"name": "old.csv", "mimeType": "text/csv", "buffer": text})


def texture(rng, size=(64, 48)):
    return Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8)).resize(size)


@pytest.fixture
def waste(tmp_path, rng):
    """Photos and their features: two wrong labels, a copy with another label, a leak and a black photo."""
    folder = tmp_path / "waste"
    features = {}
    for split, count in (("train", 30), ("valid", 8)):
        for label, material in enumerate(MATERIALS):
            (folder / split / material).mkdir(parents=True)
            for number in range(count):
                name = f"{split}/{material}/{number}.png"
                texture(rng).save(folder / name)
                features[name] = rng.normal(size=48) + 2.5 * (np.arange(48) % 3 == label)
    for name, wrong_name in (("glass/0", "metal/wrong1"), ("paper/0", "glass/wrong2")):
        (folder / f"train/{name}.png").rename(folder / f"train/{wrong_name}.png")
        features[f"train/{wrong_name}.png"] = features.pop(f"train/{name}.png")
    for name, copy in (("train/metal/1.png", "train/paper/twin.png"), ("train/glass/2.png", "valid/glass/leak.png")):
        shutil.copy(folder / name, folder / copy)
        features[copy] = features[name]
    Image.new("RGB", (64, 48)).save(folder / "train/paper/3.png")
    return SimpleNamespace(folder=folder, features=pd.DataFrame(features).T)


def labels_by_file(data):
    pairs = [pair for split in data.splits.values() for pair in zip(split.files, split.labels, strict=True)]
    return {"/".join(file.resolve().parts[-3:]): data.classes[label] for file, label in pairs}


def search(page, text):
    press(page, "/", "Control+a")
    page.keyboard.type(text)
    press(page, "Enter")


def test_photos_are_reviewed_by_keyboard_and_corrected(page, waste, tmp_path):
    data = csd.load(waste.folder)
    before = {file: hashlib.sha256(file.read_bytes()).digest() for file in waste.folder.rglob("*.png")}
    show(page, csd.audit(data, features=waste.features), tmp_path / "review.html")
    expect(page.locator("#overview")).to_contain_text(f"curriculum-sd apply {waste.folder} {tmp_path}/decisions.csv")

    press(page, "Enter")
    search(page, "wrong1")
    expect(page.locator("#detail h2")).to_have_text("Labelled metal, probably glass")
    expect(page.locator("#detail h3")).to_have_text(["Nearest in training", "Typical of metal", "Typical of glass"])
    assert page.locator("#detail figcaption .class-tag").all_inner_texts() == ["glass"] * 4
    press(page, "Space")
    assert page.locator("#viewer img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 64
    press(page, "Escape", "d", "u", "a")
    search(page, "wrong2")
    press(page, "r", "p", "a", "Enter")

    page.reload()
    expect(page.locator("#filter-text")).to_have_value("wrong2")
    page.fill("#filter-text", "")
    page.click("#tab-copy")
    expect(page.locator("#detail h2")).to_have_text("2 copies with conflicting labels")
    tags = page.locator("#detail .copies .class-tag").all_inner_texts()
    press(page, str(tags.index("metal") + 1), "]")
    expect(page.locator("#detail .origin")).to_contain_text(["valid/glass/leak.png", "train/glass/2.png"])
    press(page, "a", "]")
    search(page, "paper/3.png")
    press(page, "d")

    corrected = data.apply(download(page, tmp_path / "decisions.csv"))
    corrected.to_manifest(tmp_path / "corrected.csv")
    expected = labels_by_file(data) | {"train/metal/wrong1.png": "glass", "train/glass/wrong2.png": "paper"}
    for name in ("train/paper/twin.png", "train/glass/2.png", "train/paper/3.png"):
        del expected[name]
    assert labels_by_file(csd.load(tmp_path / "corrected.csv")) == expected
    assert {file: hashlib.sha256(file.read_bytes()).digest() for file in waste.folder.rglob("*.png")} == before

    page.set_viewport_size({"width": 390, "height": 800})
    page.fill("#filter-text", "")
    for tab in ("overview", *KINDS, "spot", "decided"):
        page.click(f"#tab-{tab}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_names_and_texts_stay_text_and_cells_are_guarded(page, tmp_path):
    texts = pd.DataFrame({"text": [f"{text} <img src=x onerror=alert(1)>" for text in AWKWARD], "label": "a"})
    texts.loc[0, "label"] = "b"
    loaded = csd.load(write_table(texts, tmp_path / "texts.csv"), valid_fraction=0)
    split = type(loaded.train)(**vars(loaded.train) | {"ids": np.array(AWKWARD, object)})
    fields = {"train": split, "valid": split, "classes": ("</script>", "=1+1"), "name": "<script>alert(1)</script>"}
    data = csd.Data(**{name: getattr(loaded, name) for name in ("source_ids", "kind")} | fields)
    rows = [{"id": name, "suggested": "=1+1", "reason": "<b>why</b>"} for name in AWKWARD]
    show(page, made_up(data, rows), tmp_path / "review.html")
    expect(page.locator("h1")).to_have_text("Review: <script>alert(1)</script>")
    expect(page.locator(".notices")).to_contain_text("A <i>notice</i>.")

    press(page, "Enter", "ArrowRight")
    expect(page.locator("#detail h2")).to_have_text("Labelled </script>, probably =1+1")
    expect(page.locator("#detail .reason")).to_have_text("<b>why</b>")
    expect(page.locator(".subject .text")).to_have_text("</script><!-- <img src=x onerror=alert(1)>")
    assert page.locator("img").count() == 0

    press(page, "Home", "k", *"a" * (len(AWKWARD) - 1))
    expected = pd.DataFrame({"split": "train", "id": AWKWARD, "action": "relabel", "label": "=1+1"})
    expected.loc[0, ["action", "label"]] = ["keep", ""]
    expected["check"] = [str(all_examples(data).check_of(place)) for place in range(len(split))]
    expected[["about", "cluster"]] = ["label", ""]
    saved = download(page, tmp_path / "decisions.csv")
    assert saved.read_bytes() == write_table(expected, tmp_path / "expected.csv").read_bytes()
    assert read_table(saved).id.tolist() == AWKWARD

    page.evaluate("localStorage.clear()")
    page.reload()
    load_csv(page, saved.read_bytes())
    expect(page.locator("#progress-text")).to_have_text("10 of 10 findings decided")
    assert stored_rows(page) == expected.to_dict("records")


def test_filters_pages_and_bulk_decisions(page, tmp_path):
    rows = [{"id": row, "suggested": str(1 - row % 2)} for row in range(150)]
    rows += [{"id": 7, "split": "valid", "suggested": "0"}, {"id": 190, "suggested": "1", "flagged": False}]
    show(page, made_up(numbered(), rows), tmp_path / "review.html")
    place = page.locator("#place")
    page.click("[data-suggested]")
    expect(place).to_have_text("1 of 75")
    page.select_option("#filter-suggested", "")
    page.select_option("#filter-class", "1")
    expect(place).to_have_text("1 of 76")
    page.select_option("#filter-split", "valid")
    expect(place).to_have_text("1 of 1")
    page.select_option("#filter-split", "train")
    page.select_option("#filter-class", "")

    page.click("#card-2")
    page.click("#card-4", modifiers=["Shift"])
    press(page, "a")
    assert decided(page) == {"2": "1", "3": "0", "4": "1"}
    press(page, "PageDown", "PageDown", "Shift+X", "d")
    assert {name for name, action in decided(page).items() if action == "drop"} == set(map(str, range(120, 150)))
    page.click("#select-all")
    page.click("#keep")
    expect(page.locator("#status")).to_have_text("150 kept. This replaced 33 earlier decisions.")
    press(page, "Control+z", "u")
    assert len(decided(page)) == 3
    press(page, "Shift+U")
    page.select_option("#filter-state", "undecided")
    expect(place).to_have_text("1 of 117")

    page.check("#filter-runners-up")
    press(page, "End")
    expect(place).to_have_text("118 of 118")
    expect(page.locator("#detail h2")).to_have_text("Labelled 0, not flagged")


def test_one_of_hundreds_of_classes_is_chosen_for_a_suspect_or_its_neighbour(page, tmp_path):
    show(page, made_up(numbered(600, classes=300), [{"id": 0, "suggested": "125"}]), tmp_path / "review.html")
    press(page, "Enter", "r")
    expect(page.locator("#picker [role=option]")).to_have_count(300)
    press(page, "2", "5", "Enter")
    assert decided(page) == {"0": "25"}
    press(page, "Enter", "ArrowRight", "r")
    page.click("#class-299")
    assert decided(page) == {"0": "25", "1": "299"}


def test_decisions_are_kept_for_their_own_data(page, tmp_path):
    file = tmp_path / "review.html"
    show(page, made_up(numbered(), [{"id": 0}, {"id": 100}]), file)
    press(page, "Enter", "d", "d")
    other_tab = page.context.new_page()
    other_tab.goto(file.as_uri())
    press(other_tab, "Home", "c")
    expect(page.locator("#progress-text")).to_have_text("1 of 2 findings decided")
    other_tab.close()

    show(page, made_up(numbered(shift=0.5), [{"id": 100}]), file)
    expect(page.locator("#tab-decided .count")).to_have_text("0")
    show(page, made_up(numbered(), [{"id": 1}]), file)  # a second audit, which does not list example 100
    page.click("#tab-label")
    press(page, "k")
    assert read_table(download(page, tmp_path / "decisions.csv")).id.tolist() == ["100", "1"]


def test_the_page_says_when_it_cannot_store(page, tmp_path):
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied'); }})")
    show(page, made_up(numbered(), [{"id": 0}]), tmp_path / "review.html")
    expect(page.locator("#storage-warning")).to_be_visible()
    press(page, "Enter", "d")
    assert read_table(download(page, tmp_path / "decisions.csv")).action.tolist() == ["drop"]


def test_a_file_is_loaded_after_a_spreadsheet_or_refused_whole(page, tmp_path):
    data = csd.Data.from_arrays(np.eye(3), ["a", "b", "a"], ids=["007", "8", "9"], valid_fraction=0)
    show(page, made_up(data, [{"id": "007"}, {"id": "8"}]), tmp_path / "review.html")
    start = b"split,id,action,label,check\ntrain,007,drop,,\n"
    refusals = {
        start + b"train,8,relabel,c,": 'Row 3 has the label "c"',
        start + b"train,8,delete,,": 'Row 3 has the action "delete"',
        start + b"\nfold,8,drop,,": 'Row 4 has the split "fold"',
        start + b"train,8,drop,,oops": "Row 3 has a damaged check",
        start + b"train,\xe9,drop,,": "not UTF-8",
        b"path,label\na.jpg,cat": "first row must name",
    }
    for text, message in refusals.items():
        load_csv(page, text)
        expect(page.locator("#load-error")).to_contain_text(message)
    assert decided(page) == {}

    check = f"c{data.train.digests[0]:016x}"[:9]
    load_csv(page, f"\ufeffSplit;ID;Action;Label;Check\r\ntrain;7;Relabel;b;{check}\r\ntrain;8;;;\r\n;;;;\r\n".encode())
    expect(page.locator("#load-error")).to_be_hidden()
    page.click("#tab-label")
    expect(page.locator("#card-0 .badge")).to_have_text("→ b")


def test_sound_plays(page, tmp_path):
    data = csd.load(sound_folder(tmp_path / "tones"))
    show(page, made_up(data, [{"id": data.train.ids[0], "suggested": "low"}]), tmp_path / "review.html")
    press(page, "Enter", "Space")
    page.wait_for_function("() => document.querySelector('audio').ended")
    address = page.evaluate("document.querySelector('audio').src")
    wave, rate = soundfile.read(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    assert np.fft.rfftfreq(len(wave), 1 / rate)[np.abs(np.fft.rfft(wave)).argmax()] == pytest.approx(2000, abs=150)


HOST = """async ([script, page]) => {
    const widget = await import(URL.createObjectURL(new Blob([script], { type: "text/javascript" })));
    window.state = { decisions: [] };
    window.keysSeen = 0;
    document.addEventListener("keydown", () => window.keysSeen++, true);
    let hear;
    const model = {
        get: (name) => state[name],
        set: (name, value) => (state[name] = value),
        save_changes: () => (window.saved = { ...state }),
        on: (event, listener) => (hear = listener),
        send: (request) => (window.request = request) && hear("page", [new TextEncoder().encode(page)]),
    };
    widget.default.render({ model, el: document.body });
}"""


def test_the_widgets_decisions_reach_python(page, tmp_path, monkeypatch):
    """The test stands in for Jupyter, and carries the messages between the widget's two halves."""
    data = numbered()
    audit = made_up(data, [{"id": 4, "suggested": "1"}, {"id": 9}])
    assert audit._repr_mimebundle_() == {} and "A &lt;i&gt;notice" in audit._repr_html_()
    monkeypatch.setattr("curriculum_sd.auditing.audit.ipython", lambda: SimpleNamespace(kernel=None))
    bundle = audit._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in bundle and len(json.dumps(bundle)) < 2000

    widget = audit._widget
    sent = []
    monkeypatch.setattr(widget, "send", lambda content, buffers: sent.extend(buffers))
    widget._handle_custom_msg("page", [])
    (tmp_path / "notebook.html").write_text("<body data-jp-theme-light=false>")
    page.goto((tmp_path / "notebook.html").as_uri())
    page.evaluate(HOST, [widget._esm, sent[0].decode()])
    assert page.evaluate("request") == "page"
    frame = page.frame_locator("iframe")
    expect(frame.locator("html")).to_have_attribute("data-theme", "dark")
    frame.locator("#start").click()
    press(page, "a", "d")
    page.wait_for_function("() => window.saved?.decisions.length === 2")
    assert page.evaluate("keysSeen") == 0

    widget.set_state(page.evaluate("saved"))
    assert audit.decisions[["id", "action"]].values.tolist() == [[4, "relabel"], [9, "drop"]]
    corrected = data.apply(audit.decisions)
    assert corrected.train.labels[4] == 1 and set(data.train.ids) - set(corrected.train.ids) == {9}


@pytest.fixture
def tangled():
    """Vectors with a leaked cluster whose members are also suspect or odd, a pair with two labels, and more."""
    random = np.random.default_rng(0)
    labels = np.arange(150) % 3
    x = random.normal(size=(150, 24)) + 6 * np.eye(24)[labels]
    x[[3, 6, 120]] = x[0]
    x[[4, 123]] = x[1]  # the held-out one is wrongly in class 0
    x[8] = x[5]
    labels[9] = 1
    return csd.Data.from_arrays(x[:120], labels[:120], x[120:], labels[120:])


def tangled_audit(data):
    rows = [{"id": 9, "suggested": "0"}, {"id": 3, "split": "valid", "suggested": "1"}, {"id": 5}, {"id": 3}]
    rows += [{"id": 0, "split": "valid"}, {"id": 6, "kind": "odd"}, {"id": 8, "kind": "odd"}, {"id": 9, "kind": "odd"}]
    found = csd.audit(data).table.query("flagged and kind in ('copy', 'leak')")
    return made_up(data, rows + found.drop(columns="given").to_dict("records"))


def decide_on(page, tab, card, key):
    page.click(f"#tab-{tab}")
    page.click(f"#card-{card}")
    press(page, key)


def test_any_order_across_tabs_reloads_and_files_gives_the_same_data(page, tangled, tmp_path):
    """The conflicting cluster comes first, and has a proposal once its wrong label is corrected."""
    show(page, tangled_audit(tangled), tmp_path / "review.html")
    steps = [("label", 0, "a"), ("label", 2, "d"), ("label", 3, "k"), ("label", 4, "d"), ("copy", 1, "a")]
    steps += [("copy", 2, "a"), ("odd", 0, "k"), ("odd", 1, "k"), ("odd", 2, "t")]
    for seed in range(4):
        random = np.random.default_rng(seed)
        order = [steps[number] for number in random.permutation(len(steps))]
        first, second = np.sort(random.integers(len(steps), size=2))
        order.insert(second, (["copy", "leak"][seed % 2], seed % 2, "a"))
        order.insert(first, ("label", 1, "a"))
        if order.index(("copy", 2, "a")) > order.index(("label", 2, "d")):
            order.remove(("copy", 2, "a"))  # it is settled by then
        for number, step in enumerate(order):
            decide_on(page, *step)
            if number == 3 + seed:
                page.reload()
        expect(page.locator("#progress-text")).to_have_text("13 of 13 findings decided")
        corrected = tangled.apply(download(page, tmp_path / f"{seed}.csv"))
        assert set(range(120)) - set(corrected.train.ids) == {3, 6, 1, 4, 5}
        assert set(range(30)) - set(corrected.valid.ids) == {0}
        assert corrected.valid.labels[2] == 1 and corrected.train.labels[corrected.train.ids == 9] == 0
        page.click("#tab-decided")
        expect(page.locator(".card[data-tone=drop]")).to_have_count(6)
        page.evaluate("localStorage.clear()")
        page.reload()
    assert tangled.apply([tmp_path / "3.csv", tmp_path / "0.csv"]).fingerprint == corrected.fingerprint


@pytest.mark.parametrize("seed", range(3))
def test_after_every_proposal_a_second_audit_asks_nothing_again(page, tmp_path, seed):
    random = np.random.default_rng(seed)
    labels = np.arange(200) % 3
    x = random.normal(size=(200, 24)) + 6 * np.eye(24)[labels]
    originals, copies = random.integers(12, size=30), 12 + random.permutation(188)[:30]
    x[copies], labels[copies] = x[originals], labels[originals]
    labels[random.permutation(200)[:12]] = 0
    data = csd.Data.from_arrays(x[:160], labels[:160], x[160:], labels[160:])
    first = csd.audit(data)
    show(page, first, tmp_path / "review.html")
    for tab in ("label", *random.permutation(["copy", "leak"])):
        page.click(f"#tab-{tab}")
        page.click("#select-all")
        page.click("#accept") if page.is_visible("#accept") else press(page, "Escape")
    decisions = download(page, tmp_path / "decisions.csv")
    corrected = data.apply(decisions)
    digests = np.concatenate([corrected.train.digests, corrected.valid.digests])
    assert sorted(digests) == sorted({*data.train.digests, *data.valid.digests})
    for given in (data, corrected):
        again = csd.audit(given, decisions=decisions).table.query("flagged")
        assert again.merge(first.table.query("flagged and kind != 'odd'"), on=["split", "id", "kind"]).empty
    assert set(csd.audit(corrected).table.query("flagged").kind) <= {"label", "odd"}


def test_no_copy_settles_a_leak_and_leaves_the_training_copies_open(page, tangled, tmp_path):
    show(page, tangled_audit(tangled), tmp_path / "review.html")
    decide_on(page, "leak", 0, "k")
    decide_on(page, "copy", 2, "k")
    expect(page.locator("#tab-leak .count")).to_have_text("1/2")
    expect(page.locator("#tab-copy .count")).to_have_text("1/3")
    decisions = download(page, tmp_path / "decisions.csv")
    assert tangled.apply(decisions).fingerprint == tangled.fingerprint
    left = csd.audit(tangled, decisions=decisions).table.query("flagged")
    assert left.query("kind == 'leak'").id.tolist() == [3]
    assert set(left.query("kind == 'copy' and split == 'train'").id) == {0, 3, 6, 1, 4}


def test_a_review_stops_grows_and_goes_on(page, waste, tmp_path, rng):
    def audited(source, **options):
        data = csd.load(source)
        show(page, csd.audit(data, features=features, **options), tmp_path / "review.html")
        return data

    features = waste.features
    audited(waste.folder)
    press(page, "Enter", "a", "a")
    decide_on(page, "odd", 0, "d")
    page.reload()
    expect(page.locator("#tab-odd")).to_have_attribute("aria-current", "true")
    press(page, "u")
    assert "drop" not in decided(page).values()
    press(page, "Shift+U")
    before = decided(page)

    texture(rng).save(waste.folder / "train/glass/new.png")
    features.loc["train/glass/new.png"] = rng.normal(size=48) + 2.5 * (np.arange(48) % 3 == 0)
    data = audited(waste.folder)
    expect(page.locator("#tab-decided .count")).to_have_text("3")
    decide_on(page, "leak", 0, "a")
    decisions = download(page, tmp_path / "decisions.csv")
    assert before.items() < decided(page).items()

    audited(data.apply(decisions).to_manifest(tmp_path / "out/corrected.csv"), decisions=decisions)
    expect(page.locator("#tab-leak .count")).to_have_text("0")
    again = download(page, tmp_path / "again.csv")
    assert data.apply(again).fingerprint == data.apply(decisions).fingerprint != data.fingerprint

    page.click("#tab-decided")
    press(page, "c")
    page.reload()  # the audit's own copy of that decision does not come back
    assert len(read_table(download(page, tmp_path / "fewer.csv"))) < len(read_table(again))


def test_decisions_that_the_second_release_stored_are_found(page, tmp_path):
    data = numbered(classes=3)
    show(page, made_up(data, [{"id": 0}, {"id": 1}]), tmp_path / "review.html")
    row = {
        "split": "train",
        "id": "1",
        "action": "relabel",
        "label": "2",
        "check": f"c{data.train.digests[1]:016x}"[:9],
    }
    stored = json.dumps({"format_version": 1, "decisions": [row]})
    page.evaluate("text => localStorage.setItem('curriculum_sd.review.of-fewer-examples', text)", stored)
    page.reload()
    expect(page.locator("#progress-text")).to_have_text("1 of 2 findings decided")
    assert data.apply(download(page, tmp_path / "decisions.csv")).train.labels[1] == 2


def test_two_reviewers(page, tmp_path):
    data = numbered(classes=3)
    show(page, made_up(data, [{"id": row, "suggested": "2"} for row in (0, 1, 3, 4)]), tmp_path / "review.html")
    press(page, "Enter", "a", "k", "t", "d")
    theirs = download(page, tmp_path / "theirs.csv")
    page.evaluate("localStorage.clear()")
    page.reload()
    press(page, "Enter", "a", "a", "a")
    expect(page.locator("#tab-conflict")).to_be_hidden()

    load_csv(page, theirs.read_bytes())
    expect(page.locator("#tab-conflict .count")).to_have_text("1")
    with pytest.raises(ValueError, match="conflict on 1 of the examples"):
        data.apply(download(page, tmp_path / "both.csv"))
    page.click("#show-conflicts")
    page.click(".sides >> text=The label is right")
    expect(page.locator("#tab-conflict .count")).to_have_text("0")
    corrected = data.apply(download(page, tmp_path / "settled.csv"))
    assert corrected.train.labels[:4].tolist() == [2, 1, 2, 2] and 4 not in corrected.train.ids


def test_two_reviewers_who_each_keep_another_copy_never_lose_both(page, tangled, tmp_path):
    pair = csd.audit(tangled).table.query("kind == 'copy' and id in (5, 8)").drop(columns="given")
    show(page, made_up(tangled, pair.to_dict("records")), tmp_path / "review.html")
    files = []
    for number in range(2):
        page.evaluate("localStorage.clear()")
        page.reload()
        page.click("#tab-copy")
        page.locator(".single-choices .drop").nth(number).click()
        files.append(download(page, tmp_path / f"{number}.csv"))
    with pytest.raises(ValueError, match="conflict on 2 of the examples"):
        tangled.apply(files)
    load_csv(page, files[0].read_bytes())
    page.click("#show-conflicts")
    page.click(".sides >> text=Drop it")
    assert len({5, 8} & set(tangled.apply(download(page, tmp_path / "both.csv")).train.ids)) == 1


def test_a_plain_file_follows_its_examples_and_an_undone_one_comes_back_with_an_audit(page, tangled, tmp_path):
    show(page, csd.audit(tangled), tmp_path / "review.html")
    load_csv(page, b"split,id,action,label\ntrain,9,keep,0")
    expect(page.locator("#load-error-text")).to_contain_text("Say relabel")
    load_csv(page, b"split,id,action,label\ntrain,9,relabel,0")
    expect(page.locator("#status")).to_contain_text("Loaded")
    theirs = download(page, tmp_path / "theirs.csv")
    turned = csd.Data.from_arrays(tangled.train.inputs()[::-1], tangled.train.labels[::-1], valid_fraction=0)
    assert np.flatnonzero(turned.apply(theirs).train.labels != turned.train.labels).tolist() == [110]

    press(page, "u")
    show(page, csd.audit(tangled, decisions=theirs), tmp_path / "review.html")
    assert decided(page, "label") == {"9": "0"}

    show(page, csd.audit(tangled.apply(theirs), decisions=theirs), tmp_path / "review.html")
    decide_on(page, "decided", 0, "k")  # which confirms the correction
    assert tangled.apply(download(page, tmp_path / "confirmed.csv")).train.labels[9] == 0


def test_the_spot_check_shows_no_suggestion_and_is_measured(page, tangled, tmp_path):
    audit = csd.audit(tangled)
    show(page, audit, tmp_path / "review.html")
    page.click("#start-spot-check")
    press(page, *["ArrowRight"] * audit.spot_check.values.tolist().index(["train", 9]))
    expect(page.locator("#detail h2")).to_have_text("Labelled 1. Is that right?")
    expect(page.locator("#detail h3")).to_have_text(["Typical of 1"])
    expect(page.locator("#accept, .also, .reason").filter(visible=True)).to_have_count(0)
    press(page, "r")
    assert set(page.locator("#picker-options .quiet").all_inner_texts()) == {""}
    press(page, "0", "Enter")
    page.select_option("#filter-state", "undecided")
    page.click("#select-all")
    page.click("#keep")
    assert csd.audit(tangled, decisions=download(page, tmp_path / "decisions.csv")).wrong_labels.low == 1


def test_on_a_phone(page, tmp_path):
    names = ["top_up_failed_" + "very_" * 8 + "long", "card_arrival"]
    texts = [f"{row} " + "word " * 8000 + "the end" for row in range(8)]
    source = write_table(pd.DataFrame({"text": texts, "label": names * 4}), tmp_path / "t.csv")
    data = csd.load(source, valid_fraction=0)
    page.set_viewport_size({"width": 390, "height": 700})
    show(page, made_up(data, [{"id": row, "suggested": names[0]} for row in (1, 3, 5)]), tmp_path / "review.html")
    page.click("#start")
    expect(page.locator(".subject .text")).to_contain_text("the end")
    expect(page.locator("#keep span")).to_have_text("Keep as card_arrival")
    for button in page.locator(".choices button:visible").all():
        expect(button).to_be_in_viewport(ratio=1)
        assert button.evaluate("button => button.firstElementChild.scrollWidth <= button.clientWidth")

    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.dblclick("#accept")
    assert decided(page) == {"1": names[0]}
    expect(page.locator("#detail h2")).to_be_in_viewport(ratio=0.9)

    page.click("#relabel")
    page.keyboard.type("topup")
    expect(page.locator("#picker-example .text")).to_be_in_viewport()
    expect(page.locator("#picker [role=option] bdi")).to_have_text(names[:1])


def test_a_long_clip_is_whole_and_links_to_its_file(page, tmp_path, rng):
    for name in ("a", "b"):
        (tmp_path / "my #clips" / name).mkdir(parents=True)
        soundfile.write(tmp_path / "my #clips" / name / "0.wav", rng.uniform(-1, 1, 45 * 8000), 8000)
    show(page, made_up(csd.load(tmp_path / "my #clips", valid_fraction=0), [{"id": "a/0.wav"}]), tmp_path / "r.html")
    press(page, "Enter")
    expect(page.locator(".subject .origin")).to_have_text("a/0.wav · train · 45.0 s")
    assert page.locator(".subject a").evaluate("link => link.href") == (tmp_path / "my #clips/a/0.wav").as_uri()


def test_a_page_with_no_findings_says_so(page, tmp_path):
    show(page, made_up(numbered(), []), tmp_path / "review.html")
    expect(page.locator(".summary")).to_contain_text("none was flagged")
    press(page, "Enter", "]", "d", "Space")
    expect(page.locator("#empty")).to_have_text("Nothing was flagged here.")


def noisy_data(modality, folder, rng):
    """Twenty examples that compress badly."""
    if modality == "vector":
        return csd.Data.from_arrays(rng.normal(size=(20, 20_000)), np.arange(20) % 2, valid_fraction=0)
    for number in range(20):
        file = folder / "ab"[number % 2] / str(number)
        file.parent.mkdir(exist_ok=True)
        if modality == "image":
            Image.fromarray(rng.integers(256, size=(200, 300, 3), dtype=np.uint8)).save(file.with_suffix(".jpg"))
        elif modality == "audio":
            soundfile.write(file.with_suffix(".wav"), rng.uniform(-1, 1, 8 * 8000), 8000)
        else:
            file.with_suffix(".txt").write_text("".join(rng.choice(list('<語" a'), 9000)), encoding="utf-8")
    return csd.load(folder, valid_fraction=0)


@pytest.mark.parametrize("modality", MEDIA)
def test_the_media_keep_to_the_budget(modality, tmp_path, rng, monkeypatch):
    """Five findings get less than a thousandth of the page, and so less each than 5,000 findings would."""
    (tmp_path / "data").mkdir()
    data = noisy_data(modality, tmp_path / "data", rng)
    budget = review.PAGE_BYTES // 1000
    monkeypatch.setattr(review, "PAGE_BYTES", budget)
    monkeypatch.setattr(review, "LEAST_MEDIA_BYTES", 0)
    monkeypatch.setattr("curriculum_sd.auditing.review.LEADING_FINDINGS", 0)
    audit = made_up(data, [{"id": name} for name in data.train.ids[::4]])
    text = audit.save_review(tmp_path / "review.html").read_text(encoding="utf-8")
    content, media = map(json.loads, re.findall(r'type="application/json">(.*)</script>', text))
    assert page_bytes(content) + page_bytes(media) <= budget
    assert all(media[finding["members"][0]] for finding in content["findings"])
    assert len({example["id"] for example in content["examples"]}) == len(media)
    assert ("by name and class alone" in text) == ({} in media)


def test_a_clip_of_any_length_and_rate_fits(rng):
    for _ in range(25):
        rate = int(rng.choice([8000, 11_025, 44_100]))
        wave = rng.normal(size=int(rate * 10 ** rng.uniform(-3.5, 0.3))).astype(np.float32)
        allowance = int(rng.integers(1500, 12_000))
        assert len(fitted_clip(wave, rate, allowance)["clip"]) <= allowance


def test_a_photo_is_upright_and_its_note_gives_its_full_size(tmp_path):
    photo = Image.new("RGB", (800, 400), "blue")
    photo.paste("red", (0, 0, 400, 400))
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise, which brings the left half to the top
    for name in ("a", "b"):
        (tmp_path / "photos" / name).mkdir(parents=True)
        photo.save(tmp_path / "photos" / name / "0.jpg", exif=exif)
    data = csd.load(tmp_path / "photos", valid_fraction=0)
    media = image_media(data, data.train, 0, 1000)
    shown = Image.open(io.BytesIO(base64.b64decode(media["picture"].partition(",")[2])))
    assert media["note"] == "400×800"
    assert shown.height == pytest.approx(2 * shown.width, abs=2) and shown.getpixel((5, 5))[0] > 200
