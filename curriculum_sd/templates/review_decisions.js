// The rows of decisions, their history, and their copy in the browser's storage.
// A change is a list of rows to remove and one of rows to add. So two reviewers' rows never replace each other.

const COLUMNS = ["split", "id", "action", "label", "check", "about", "cluster"];
const STORAGE_PREFIX = "curriculum_sd.review.";
const STORAGE_VERSION = 2;
const STORED_STEPS = 100;
const GIVEN = hashOf(JSON.stringify(review.decisions)); // tells audits apart by the decisions that they were given

let rows = new Map();
let retired = new Map(); // rows that the user took back. The audit's copy of them must not return
let outcome = new Outcome([]);
let undoSteps = [];
let redoSteps = [];
const decisionListeners = [];
let storageKey = STORAGE_PREFIX + review.key;
let storageIsReadable = true;

const rowKey = (row) => JSON.stringify(COLUMNS.map((column) => row[column]));
const byRowKey = (list) => new Map(list.map((row) => [rowKey(row), row]));
const allDecisions = () => [...rows.values()];

/** A row about an example. To relabel it as the class that it has is to keep it. */
function newRow(example, about, action, { label = "", cluster = "" } = {}) {
  if (action === "relabel" && label === classes[example.label]) return newRow(example, about, "keep");
  return { split: example.split, id: example.id, action, label, check: example.check, about, cluster };
}

/** What a row with no `about`, which speaks of the whole example, says to each question. */
function asAnswers(row) {
  if (row.about) return [row];
  const whole = { ...row, cluster: "" };
  if (row.action === "drop") return [{ ...whole, about: "odd" }];
  const stays = { ...whole, about: "odd", action: "keep", label: "" };
  return row.action === "unsure" ? [{ ...whole, about: "label" }] : [{ ...whole, about: "label" }, stays];
}

/** Those of some rows that say something which none of the `known` rows says. */
function newAmong(candidates, known) {
  const said = (row) => {
    const example = exampleOfRow(row);
    return example ? JSON.stringify([keyOf(example), row.about, row.action, row.label, row.cluster]) : rowKey(row);
  };
  const sayings = new Set(known.map(said));
  return candidates.filter((row) => !sayings.has(said(row)) && sayings.add(said(row)));
}

function refresh() {
  outcome = new Outcome(allDecisions());
  decisionListeners.forEach((listener) => listener());
}

function writeChange(removed, added) {
  for (const row of removed) if (rows.delete(rowKey(row))) retired.set(rowKey(row), row);
  for (const row of added) {
    rows.set(rowKey(row), row);
    retired.delete(rowKey(row));
  }
  storeDecisions();
  refresh();
}

/** Make a change as one step of the history. `at` names the finding at which it was made. */
function commit({ removed, added }, description, at) {
  undoSteps.push({ removed, added, description, at });
  redoSteps = [];
  writeChange(removed, added);
}

/** Take back the last step, and return it. */
function undoStep() {
  const step = undoSteps.pop();
  if (!step) return undefined;
  redoSteps.push(step);
  writeChange(step.added, step.removed);
  return step;
}

/** Repeat the step that was last taken back, and return it. */
function redoStep() {
  const step = redoSteps.pop();
  if (!step) return undefined;
  undoSteps.push(step);
  writeChange(step.removed, step.added);
  return step;
}

/** Add the rows that came with the page, but for those that it has or that the user has taken back. */
function adoptDecisions(given) {
  const added = newAmong(given.flatMap(asAnswers), [...rows.values(), ...retired.values()]);
  if (added.length) writeChange([], added);
}

function storeDecisions() {
  if (!storageIsReadable) return; // what could not be read is not overwritten
  const stored = { format_version: STORAGE_VERSION, sketch: review.sketch, decisions: allDecisions() };
  const history = { undo: undoSteps.slice(-STORED_STEPS), redo: redoSteps.slice(-STORED_STEPS), retired: [...retired.values()], given: GIVEN };
  const isStored = [{ ...stored, ...history }, stored].some((content) => {
    try {
      localStorage.setItem(storageKey, JSON.stringify(content));
      return true;
    } catch {
      return false; // it is full, or forbidden
    }
  });
  byId("storage-warning").hidden = isStored;
}

/** The share of the smaller one's examples that a stored review's data has in common with this page's. */
function overlapWith(stored) {
  if (!stored.sketch) { // format 1
    const isHere = (row) => examplesByKey.get(keyOf(row))?.check.startsWith(row.check);
    return stored.decisions.filter(isHere).length / stored.decisions.length;
  }
  const limit = Math.min(stored.sketch.at(-1), review.sketch.at(-1));
  const [theirs, ours] = [stored.sketch, review.sketch].map((sketch) => sketch.filter((hash) => hash <= limit));
  return theirs.filter((hash) => ours.includes(hash)).length / Math.min(theirs.length, ours.length);
}

/** The key of the stored review that is most like this data, or else this data's own key. */
function findStorageKey() {
  if (localStorage.getItem(storageKey)) return storageKey;
  let best = { key: storageKey, overlap: 0.5 };
  for (const key of Object.keys(localStorage).filter((name) => name.startsWith(STORAGE_PREFIX))) {
    const stored = JSON.parse(localStorage.getItem(key));
    const overlap = stored.format_version <= STORAGE_VERSION ? overlapWith(stored) : 0;
    if (overlap > best.overlap) best = { key, overlap };
  }
  return best.key;
}

/** Take over the decisions that were stored before a reload, by another tab, or by an earlier audit's page. */
function restoreDecisions() {
  let stored = null;
  try {
    storageKey = findStorageKey();
    stored = JSON.parse(localStorage.getItem(storageKey));
    storageIsReadable = stored === null || stored.format_version <= STORAGE_VERSION;
  } catch {
    storageIsReadable = false;
  }
  byId("storage-warning").hidden = storageIsReadable;
  if (!stored || !storageIsReadable) return;
  rows = byRowKey(stored.decisions.flatMap(asAnswers));
  const question = (row) => `${keyOf(exampleOfRow(row) ?? row)} ${row.about}`;
  const answered = new Set(allDecisions().map(question));
  const staysRetired = (row) => stored.given === GIVEN || answered.has(question(row)); // a new audit counts it as settled
  retired = byRowKey((stored.retired ?? []).filter(staysRetired));
  undoSteps = stored.undo ?? [];
  redoSteps = stored.redo ?? [];
  refresh();
}

addEventListener("storage", (event) => {
  if (event.key?.startsWith(STORAGE_PREFIX)) restoreDecisions();
});
