// Decisions as a CSV file, written and read as nbs/data/tables.ipynb does.

const COLUMNS = ["split", "id", "action", "label", "check"];
const ACTIONS = ["keep", "drop", "relabel"];
const OUTER_SPACE = /^[\p{White_Space}\x1c-\x1f]+|[\p{White_Space}\x1c-\x1f]+$/gu; // what Python's strip() removes
const stripped = (text) => text.replace(OUTER_SPACE, "");

/** Whether a spreadsheet would run this text as a formula, or trim it. */
function needsGuard(text) {
  const bare = text.replace(/^'+/, "");
  if (bare !== stripped(bare)) return true;
  const isNegativeNumber = /^-\p{Nd}+(\.\p{Nd}+)?$/u.test(bare);
  return /^[=+\-@]/.test(bare) && !isNegativeNumber;
}

function writeCell(text) {
  const guarded = needsGuard(text) ? `'${text}` : text;
  return /[",\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

function readCell(cell) {
  const isQuoted = /^".*"$/s.test(cell);
  const text = isQuoted ? cell.slice(1, -1).replaceAll('""', '"') : cell;
  const isGuarded = text.startsWith("'") && needsGuard(text);
  return (isGuarded ? text.slice(1) : stripped(text)).normalize("NFC");
}

function toCsv(rows) {
  const lines = rows.map((row) => COLUMNS.map((column) => writeCell(row[column])).join(","));
  return [COLUMNS.join(","), ...lines, ""].join("\n");
}

/** The cells of each line. As a spreadsheet may save it, the separator is a comma, a semicolon or a tab. */
function splitCsv(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cellAndEnd = new RegExp(`("(?:[^"]|"")*"|[^${separator}\r\n]*)(${separator}|\r\n|\r|\n|$)`, "g");
  const lines = [[]];
  for (const [, cell, end] of text.matchAll(cellAndEnd)) {
    lines.at(-1).push(readCell(cell));
    if (end !== separator) lines.push([]);
  }
  return lines;
}

/** The rows that are not blank, each with its number as a spreadsheet counts. */
function readRows(text) {
  const lines = splitCsv(text).map((cells, index) => ({ cells, number: index + 1 }));
  const [header, ...body] = lines.filter((line) => line.cells.some(Boolean));
  const names = header?.cells.map((name) => name.toLowerCase()) ?? [];
  if (!["split", "id", "action"].every((name) => names.includes(name))) {
    throw new Error("Its first row must name the columns split, id, action and label.");
  }
  return body.map(({ cells, number }) => {
    const fields = COLUMNS.map((column) => [column, cells[names.indexOf(column)] ?? ""]);
    return { ...Object.fromEntries(fields), number };
  });
}

/** The example that a row is about, if this page has it. The check finds one whose id a spreadsheet changed. */
function exampleOfRow(row) {
  const named = examplesByKey.get(keyOf(row));
  if (named && (!row.check || row.check === named.check)) return named;
  const isSameNumber = (example) => Number(example.id) === Number(row.id);
  const renamed = examples.find((each) => each.check === row.check && each.split === row.split && isSameNumber(each));
  if (named && !renamed) throw new Error(`Row ${row.number} is about other data: "${row.id}" has other content here.`);
  return renamed;
}

function decisionOfRow(row) {
  const action = row.action.toLowerCase();
  if (!ACTIONS.includes(action)) {
    throw new Error(`Row ${row.number} has the action "${row.action}". Choose from: ${ACTIONS.join(", ")}.`);
  }
  if (!review.splits.includes(row.split)) {
    throw new Error(`Row ${row.number} has the split "${row.split}". Choose from: ${review.splits.join(", ")}.`);
  }
  const label = action === "relabel" ? row.label : "";
  if (action === "relabel" && !classes.includes(label)) {
    throw new Error(`Row ${row.number} has the label "${label}", which is not a class of this data.`);
  }
  const example = exampleOfRow(row);
  if (example) return newDecision(example, action, label);
  return { split: row.split, id: row.id, action, label, check: row.check }; // another audit of this data may list it
}

/** The changes that a CSV file asks for. A row with no action is undecided, and one bad row refuses them all. */
function fromCsv(text) {
  const changes = new Map();
  for (const row of readRows(text).filter((each) => each.action)) {
    const decision = decisionOfRow(row);
    if (changes.has(keyOf(decision))) throw new Error(`Row ${row.number} is a second decision about "${row.id}".`);
    changes.set(keyOf(decision), decision);
  }
  if (![...changes.keys()].some((key) => examplesByKey.has(key))) {
    throw new Error("It has no decision about any example of this page. Is it of other data?");
  }
  return changes;
}

let lastDownload = toCsv([]);

function downloadDecisions() {
  lastDownload = toCsv(allDecisions());
  const address = URL.createObjectURL(new Blob([lastDownload], { type: "text/csv;charset=utf-8" }));
  element("a", { href: address, download: "decisions.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
  announce(`Saved ${counted(decisions.size, "decision")} as decisions.csv. The overview says what to run next.`);
}

async function readUtf8(file) {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    throw new Error("It is not UTF-8 text. Save it as CSV with the UTF-8 encoding.");
  }
}

/** Add a file's decisions to those that are there, as one step that can be undone. */
async function loadDecisions(file) {
  let changes;
  try {
    changes = fromCsv(await readUtf8(file));
  } catch (error) {
    byId("load-error-text").textContent = `Nothing was loaded from ${file.name}. ${error.message}`;
    byId("load-error").hidden = false;
    return;
  }
  byId("load-error").hidden = true;
  const description = `Loaded ${counted(changes.size, "decision")} from ${file.name}.`;
  commit(changes, description);
  const unseen = [...changes.keys()].filter((key) => !examplesByKey.has(key)).length;
  const remark = ` This page does not show ${withCommas(unseen)} of them, but they stay in the download.`;
  announce(unseen ? description + remark : description);
}

addEventListener("beforeunload", (event) => {
  const isStored = byId("storage-warning").hidden;
  if (!isStored && toCsv(allDecisions()) !== lastDownload) event.preventDefault();
});
