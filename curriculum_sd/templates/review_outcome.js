// Which example a row of decisions means, and what follows from all the rows. nbs/data/decisions.ipynb has the rules.
// A row has `split`, `id`, `action`, `label` (a class's name, or ""), `check`, `about` and `cluster`.

const CHECK = /^c([0-9a-f]{8}|[0-9a-f]{16}(?=.))([0-9a-f]{8})?(?:_(\d+)_(\d+)_(\d+))?$/;

function readCheck(text) {
  const [, content, mark = "", twin = 0, twins = 1, copies = 1] = text.match(CHECK) ?? [];
  return content && { content, mark, twin: Number(twin), twins: Number(twins), copies: Number(copies) };
}

for (const example of examples) example.seen = readCheck(example.check);
const examplesByContent = grouped(examples, (example) => example.seen.content.slice(0, 8));
const examplesById = grouped(examples, (example) => example.id);

/** Those of the examples that are in the row's split, or all if none is. */
function inSplit(candidates, row) {
  const inside = candidates.filter((example) => example.split === row.split);
  return inside.length ? inside : candidates;
}

/** The example that a row means, if this page has it. Any other row stays in the download, for `apply` to place. */
function findExample(row) {
  const check = readCheck(row.check);
  if (!check) {
    const named = examplesById.get(row.id) ?? [];
    return examplesByKey.get(keyOf(row)) ?? (review.hasOneNumbering ? named[0] : undefined);
  }
  const copies = (examplesByContent.get(check.content.slice(0, 8)) ?? []).filter((example) =>
    example.seen.content.startsWith(check.content),
  );
  const named = inSplit(copies.filter((example) => example.id === row.id), row);
  const isUnique = copies[0]?.seen.copies === 1;
  if (!check.mark) {
    const isSameNumber = (example) => Number(example.id) === Number(row.id); // a spreadsheet makes 7 of 007
    return named[0] ?? copies.find(isSameNumber) ?? (isUnique && row.action !== "drop" ? copies[0] : undefined);
  }
  if (isUnique && check.copies === 1) return copies[0];

  const decidedMark = row.action === "relabel" ? review.marks[classes.indexOf(row.label)] : check.mark;
  const fitting = named.find((example) => [check.mark, decidedMark].includes(example.seen.mark));
  if (fitting && review.areNamed) return fitting;
  const twins = inSplit(copies.filter((example) => example.seen.mark === check.mark), row);
  const twin = twins.find(({ seen }) => seen.twin === check.twin && seen.twins >= check.twins && seen.copies >= check.copies);
  if (twin && !review.areNamed) return twin;
  if (row.action === "drop") return undefined;
  return fitting ?? copies.find((example) => example.seen.mark === decidedMark);
}

const placedRows = new WeakMap();

/** Like `findExample`, but a verdict on a label that the example no longer has is about none. */
function exampleOfRow(row) {
  if (!placedRows.has(row)) {
    const example = findExample(row);
    const isOnLabel = example && row.about === "label" && row.action !== "drop";
    const isStale = isOnLabel && sawOtherLabel(row, example) && row.label !== classes[example.label];
    placedRows.set(row, isStale ? undefined : example);
  }
  return placedRows.get(row);
}

function sawOtherLabel(row, example) {
  const mark = readCheck(row.check)?.mark;
  return Boolean(mark) && mark !== example.seen.mark;
}

const setOf = (row) => `${row.action} ${row.cluster}`;
const isVerdict = (row) => row.about === "label" && ["keep", "relabel"].includes(row.action);

/** What a row wants: a class's number, or its action. */
function meaningOf(row) {
  if (!isVerdict(row)) return row.action;
  return row.action === "keep" ? exampleOfRow(row).label : classes.indexOf(row.label);
}

function areOpposed(first, second, sets) {
  const actions = [first.action, second.action].sort().join();
  if (first.about !== second.about || actions.includes("unsure") || meaningOf(first) === meaningOf(second)) return false;
  if (actions === "copy,distinct") {
    const others = sets.get(setOf(second));
    return [...sets.get(setOf(first))].filter((example) => others.has(example)).length > 1;
  }
  return actions === "distinct,drop" || !(first.cluster || second.cluster);
}

/** One example's rows, less the corrections that it already has if its present label has been given another. */
function withoutOutdated(own, example) {
  const changesLabel = (row) =>
    row.about === "label" && row.action !== "unsure" && !sawOtherLabel(row, example) && meaningOf(row) !== example.label;
  if (!own.some((row) => readCheck(row.check)?.mark && changesLabel(row))) return own;
  return own.filter((row) => row.action !== "relabel" || !sawOtherLabel(row, example));
}

/** What the rows say of the page's examples. Rows in conflict count as not given. */
class Outcome {
  constructor(rows) {
    this.rowsByExample = grouped(rows.filter(exampleOfRow), exampleOfRow);
    this.agreed = new Map();
    this.conflicts = new Map();
    this.sets = new Map();
    for (const [name, members] of grouped(rows.filter((row) => row.cluster && exampleOfRow(row)), setOf)) {
      this.sets.set(name, new Set(members.map(exampleOfRow)));
    }
    for (const [example, own] of this.rowsByExample) {
      const current = withoutOutdated(own, example);
      const opposed = current.filter((row) => current.some((other) => areOpposed(row, other, this.sets)));
      this.agreed.set(example, current.filter((row) => !opposed.includes(row)));
      if (opposed.length) this.conflicts.set(example, opposed);
    }
    this.spareCopies = new Set();
    for (const cluster of this.clustersOfCopies()) {
      const kept = this.keptCopies([...cluster]);
      for (const example of cluster) if (!kept.includes(example)) this.spareCopies.add(example);
    }
  }

  rowsOn = (example) => this.rowsByExample.get(example) ?? [];
  agreedOn = (example) => this.agreed.get(example) ?? [];

  /** The answer to the question "label" or "odd". "Cannot tell" gives way to any other. */
  answer(example, about) {
    const given = this.agreedOn(example).filter((row) => row.about === about);
    return given.find((row) => row.action !== "unsure") ?? given[0];
  }

  isConfirmed = (example) => this.agreedOn(example).some(isVerdict);
  labelOf = (example) => (this.isConfirmed(example) ? meaningOf(this.agreedOn(example).find(isVerdict)) : example.label);
  dropRow = (example) => this.agreedOn(example).find((row) => row.action === "drop");
  isDropped = (example) => Boolean(this.dropRow(example)) || this.spareCopies.has(example);

  areDistinct(first, second) {
    const declares = (row) => row.action === "distinct" && this.sets.get(setOf(row)).has(second);
    return this.agreedOn(first).some(declares) && !this.conflicts.has(second);
  }

  /** The sets of copies, with those that share an example joined. */
  clustersOfCopies() {
    const clusterOf = new Map();
    const copyRows = [...this.agreed.values()].flat().filter((row) => row.action === "copy");
    for (const members of grouped(copyRows, setOf).values()) {
      const earlier = new Set(members.map(exampleOfRow).map((example) => clusterOf.get(example) ?? [example]));
      const joined = [...earlier].flat();
      joined.forEach((example) => clusterOf.set(example, joined));
    }
    return new Set(clusterOf.values());
  }

  /** Those of some copies that stay. */
  keptCopies(copies) {
    const members = copies.filter((example) => !this.dropRow(example)).sort((a, b) => a.preference - b.preference);
    const isChosen = (example) => this.agreedOn(example).some((row) => row.about === "copy" && row.action === "keep");
    const kept = members.filter(isChosen);
    const vouchedFor = new Set(members.filter(this.isConfirmed).map(this.labelOf));
    for (const example of members) {
      const label = this.labelOf(example);
      const isWanted = !vouchedFor.size || vouchedFor.has(label);
      if (isWanted && !kept.some((other) => this.labelOf(other) === label)) kept.push(example);
    }
    return kept;
  }
}
