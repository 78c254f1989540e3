// The decisions, their history, and their copy in the browser's storage.
// A decision is a row of the CSV: `split`, `id`, `action`, `label` (a class's name, or "") and `check`.

const STORAGE_KEY = `curriculum_sd.review.${review.key}`;
const STORAGE_VERSION = 1;

let decisions = new Map();
const undoSteps = [];
const redoSteps = [];
const decisionListeners = [];
let storageIsReadable = true;

const decisionOn = (example) => decisions.get(keyOf(example));
const allDecisions = () => [...decisions.values()];

/** A decision about an example. To relabel it as the class that it has is to keep it. */
function newDecision(example, action, label = "") {
  if (action === "relabel" && label === classes[example.label]) return newDecision(example, "keep");
  return { split: example.split, id: example.id, action, label, check: example.check };
}

function writeChanges(changes) {
  for (const [key, decision] of changes) {
    if (decision) decisions.set(key, decision);
    else decisions.delete(key);
  }
  storeDecisions();
  decisionListeners.forEach((listener) => listener());
}

/** Make changes as one step of the history. `changes` maps an example's key to its decision, or to undefined. */
function commit(changes, description, finding) {
  const before = new Map([...changes.keys()].map((key) => [key, decisions.get(key)]));
  undoSteps.push({ before, after: changes, description, finding });
  redoSteps.length = 0;
  writeChanges(changes);
}

/** Take back the last step, and return it. */
function undoStep() {
  const step = undoSteps.pop();
  if (!step) return undefined;
  redoSteps.push(step);
  writeChanges(step.before);
  return step;
}

/** Repeat the step that was last taken back, and return it. */
function redoStep() {
  const step = redoSteps.pop();
  if (!step) return undefined;
  undoSteps.push(step);
  writeChanges(step.after);
  return step;
}

/** Take over decisions that were made elsewhere: before a reload, or in another tab. */
function adoptDecisions(rows) {
  decisions = new Map(rows.map((row) => [keyOf(row), row]));
  undoSteps.length = 0;
  redoSteps.length = 0;
  decisionListeners.forEach((listener) => listener());
}

function storeDecisions() {
  if (!storageIsReadable) return; // what could not be read is not overwritten
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify({ format_version: STORAGE_VERSION, decisions: allDecisions() }));
    byId("storage-warning").hidden = true;
  } catch {
    byId("storage-warning").hidden = false; // it is full, or forbidden
  }
}

/** Adopt the stored decisions, if there are any. */
function restoreDecisions() {
  let stored = null;
  try {
    stored = JSON.parse(localStorage.getItem(STORAGE_KEY));
    storageIsReadable = stored === null || stored.format_version <= STORAGE_VERSION;
  } catch {
    storageIsReadable = false;
  }
  byId("storage-warning").hidden = storageIsReadable;
  if (stored && storageIsReadable) adoptDecisions(stored.decisions);
}

addEventListener("storage", (event) => {
  if (event.key === STORAGE_KEY) restoreDecisions();
});
