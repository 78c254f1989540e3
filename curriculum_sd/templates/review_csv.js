// Decisions as a CSV file, written and read as nbs/data/tables.ipynb does.

const ACTIONS = {
  "": ["keep", "relabel", "drop", "unsure"],
  label: ["keep", "relabel", "drop", "unsure"],
  odd: ["keep", "drop", "unsure"],
  copy: ["keep", "drop", "copy", "distinct"],
};
const SPLITS = ["", "train", "valid", "test"];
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

function toCsv(list) {
  const lines = list.map((row) => COLUMNS.map((column) => writeCell(row[column])).join(","));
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
  if (!["id", "action"].every((name) => names.includes(name))) {
    throw new Error("Its first row must name the columns split, id, action and label.");
  }
  return body.map(({ cells, number }) => {
    const fields = COLUMNS.map((column) => [column, cells[names.indexOf(column)] ?? ""]);
    return { ...Object.fromEntries(fields), number };
  });
}

/** A line of the file as a row of decisions. */
function checkedRow({ number, ...cells }) {
  const row = { ...cells };
  for (const name of ["split", "action", "check", "about", "cluster"]) row[name] = row[name].toLowerCase();
  const requireOneOf = (name, options) => {
    if (options.includes(row[name])) return;
    throw new Error(`Row ${number} has the ${name} "${cells[name]}". Choose from: ${options.filter(Boolean).join(", ")}.`);
  };
  requireOneOf("split", SPLITS);
  requireOneOf("about", Object.keys(ACTIONS));
  requireOneOf("action", ACTIONS[row.about]);
  if (row.check && !readCheck(row.check)) throw new Error(`Row ${number} has a damaged check. Empty that cell.`);
  const example = findExample(row);
  const namesOtherClass = example && classes.includes(row.label) && row.label !== classes[example.label];
  if (row.action === "keep" && namesOtherClass) {
    throw new Error(`Row ${number} has the label "${row.label}", which is not the present one. Say relabel.`);
  }
  const mayBeCarriedOut = row.action === "relabel" && !namesOtherClass; // the label that its reviewer saw is then unknown
  if (example && !row.check) row.check = mayBeCarriedOut ? example.check.slice(0, 9) : example.check;
  if (row.action !== "relabel") return { ...row, label: "" };
  if (!classes.includes(row.label)) {
    throw new Error(`Row ${number} has the label "${row.label}", which is not a class of this data.`);
  }
  return row;
}

/** The rows of a CSV file. One with no action is undecided, and one that is malformed refuses them all. */
function fromCsv(text) {
  return readRows(text).filter((row) => row.action).map(checkedRow).flatMap(asAnswers);
}

let lastDownload = toCsv([]);

function downloadDecisions() {
  lastDownload = toCsv(allDecisions());
  const address = URL.createObjectURL(new Blob([lastDownload], { type: "text/csv;charset=utf-8" }));
  element("a", { href: address, download: "decisions.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
  announce(`Saved ${counted(rows.size, "decision")} as decisions.csv. The overview says what to run next.`);
}

async function readUtf8(file) {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    throw new Error("It is not UTF-8 text. Save it as CSV with the UTF-8 encoding.");
  }
}

/** Add a file's decisions to those that are there, as one step that can be undone. None is replaced. */
async function loadDecisions(file) {
  let loaded;
  try {
    loaded = fromCsv(await readUtf8(file));
  } catch (error) {
    byId("load-error-text").textContent = `Nothing was loaded from ${file.name}. ${error.message}`;
    byId("load-error").hidden = false;
    return;
  }
  byId("load-error").hidden = true;
  const added = newAmong(loaded, allDecisions());
  const sentences = [`Loaded ${counted(added.length, "new decision")} from ${file.name}.`];
  commit({ removed: [], added }, sentences[0]);
  const unseen = added.filter((row) => !exampleOfRow(row)).length;
  if (unseen) sentences.push(`This page has no example for ${withCommas(unseen)} of them, but they stay in the download.`);
  announce(sentences.join(" "));
}

addEventListener("beforeunload", (event) => {
  const isStored = byId("storage-warning").hidden;
  if (!isStored && toCsv(allDecisions()) !== lastDownload) event.preventDefault();
});
