// The viewer, which shows one example large, and the picker, which finds one class among hundreds.

const viewer = { examples: [], position: 0 };
const viewedExample = () => viewer.examples[viewer.position];

function stepViewer(step) {
  viewer.position = (viewer.position + step + viewer.examples.length) % viewer.examples.length;
  const example = viewedExample();
  const place = element("span", { class: "quiet" }, `${viewer.position + 1} of ${viewer.examples.length}`);
  const caption = [place, classTag(example.label), originOf(example)];
  const figure = exampleFigure(example, caption, () => byId("viewer").close());
  byId("viewer-example").replaceChildren(figure);
  showDecisions();
  player.pause();
  togglePlayback(example);
  byId("viewer").focus();
}

function openViewer(shown, first) {
  viewer.examples = shown;
  viewer.position = shown.indexOf(first);
  byId("viewer").showModal();
  stepViewer(0);
}

const picker = { hints: new Map(), matches: [], position: 0, choose: null, recent: [] };

/** The classes whose names hold every typed word: an equal name first, then those that start so, then the hinted. */
function matchingClasses(typed) {
  const plain = (text) => text.toLowerCase().replace(/[\s_-]/g, "");
  const sought = plain(typed);
  const words = typed.split(/\s+/).map(plain);
  const hintedFirst = [...new Set([...picker.hints.keys(), ...classes.keys()])];
  const matches = hintedFirst.filter((label) => words.every((word) => plain(classes[label]).includes(word)));
  const closeness = (label) => {
    const name = plain(classes[label]);
    return Number(classes[label] === typed) + Number(name === sought) + Number(name.startsWith(sought));
  };
  return matches.sort((first, second) => closeness(second) - closeness(first));
}

function highlightClass(position) {
  const options = byId("picker-options").children;
  options[picker.position]?.setAttribute("aria-selected", "false");
  picker.position = clamp(position, 0, options.length - 1);
  const option = options[picker.position];
  option?.setAttribute("aria-selected", "true");
  option?.scrollIntoView({ block: "nearest" });
  byId("picker-text").setAttribute("aria-activedescendant", option?.id ?? "");
}

function pickClass(label) {
  if (label === undefined) return;
  picker.recent = [...new Set([label, ...picker.recent])].slice(0, 3);
  byId("picker").close();
  picker.choose(label);
}

function listClasses() {
  picker.matches = matchingClasses(byId("picker-text").value);
  const options = picker.matches.map((label) => {
    const attributes = { id: `class-${label}`, role: "option", click: () => pickClass(label) };
    const hint = element("span", { class: "quiet" }, picker.hints.get(label));
    return element("div", attributes, element("bdi", {}, classes[label]), hint);
  });
  byId("picker-options").replaceChildren(...options);
  byId("picker-empty").hidden = options.length > 0;
  highlightClass(0);
}

/** Ask for a class, and pass it to `choose`. The classes that are likely for `finding` come first, and `example` stays in view. */
function openPicker(finding, example, choose) {
  picker.hints = new Map();
  const hint = (label, words) => picker.hints.has(label) || picker.hints.set(label, words);
  if (finding.suggested !== null) hint(finding.suggested, "suggested");
  if (labelsConflict(finding)) finding.members.forEach((example) => hint(example.label, "of a copy"));
  finding.neighbours.forEach((example) => hint(example.label, "of a neighbour"));
  picker.recent.forEach((label) => hint(label, "used lately"));
  picker.choose = choose;
  byId("picker-example").replaceChildren(mediaBox(example));
  byId("picker-text").value = "";
  byId("picker").showModal();
  listClasses();
}

byId("picker-text").addEventListener("input", listClasses);
byId("picker-text").addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "ArrowDown") highlightClass(picker.position + 1);
  else if (event.key === "ArrowUp") highlightClass(picker.position - 1);
  else if (event.key === "Enter") pickClass(picker.matches[picker.position]);
  else return;
  event.preventDefault();
});

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("click", (event) => {
    const isOnBackdrop = event.target === dialog;
    if (isOnBackdrop) dialog.close();
  });
}
byId("viewer").addEventListener("close", () => player.pause());
