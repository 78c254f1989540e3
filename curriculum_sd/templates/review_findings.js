// What each kind of finding means: its words, when it is settled, and the changes that answer it.
// The members of a copy or a leak are its whole cluster. The kinds "conflict" and "decided" are the page's own.

const KIND_TITLES = { ...review.kinds, spot: "Spot check", conflict: "Conflicts", decided: "Decisions" };

const classOf = (example) => classes[example.label];
const splitWord = (example) => ({ train: "training", valid: "validation" })[example.split] ?? example.split;
const hasCopies = (finding) => finding.members.length > 1;
const labelsConflict = (finding) => finding.members.some((example) => example.label !== finding.subject.label);
const findingKey = (finding) => `${finding.kind} ${keyOf(finding.subject)}`;

/** The question that a finding asks. */
const aboutOf = (finding) => ({ odd: "odd", copy: "copy", leak: "copy" })[finding.kind] ?? "label";

/** The examples that drop and relabel apply to. */
const targetsOf = (finding) => (finding.kind === "copy" ? finding.members : [finding.subject]);
const stayingOf = (finding) => finding.members.filter((example) => !outcome.isDropped(example));

/** The members that stay, and may still be a copy of another that stays. */
function openCopies(finding) {
  const staying = stayingOf(finding);
  return staying.filter((one) => staying.some((other) => other !== one && !outcome.areDistinct(one, other)));
}

/** The examples that a leak's subject must not be a copy of. */
const trainingCopies = (finding) => finding.members.filter((example) => example.split === "train");

function isDecided(finding) {
  const { kind, subject } = finding;
  if (kind === "conflict") return !outcome.conflicts.has(subject);
  if (kind === "copy") return !openCopies(finding).length;
  if (kind === "decided" || (outcome.isDropped(subject) && kind !== "spot")) return true;
  if (kind === "leak") return trainingCopies(finding).every((copy) => outcome.isDropped(copy) || outcome.areDistinct(subject, copy));
  return Boolean(outcome.answer(subject, aboutOf(finding)));
}

function findingsOfKind(kind) {
  const listed = { decided: outcome.rowsByExample, conflict: outcome.conflicts }[kind];
  if (!listed) return findings.filter((finding) => finding.kind === kind);
  return [...listed.keys()].map((subject) => ({ kind, subject, flagged: true, members: [subject], neighbours: [], suggested: null }));
}

/** A class's name, set apart from the words around it. */
const classTag = (label, tone = "") => element("bdi", { class: `class-tag ${tone}` }, classes[label]);

/** What the finding claims, as text and elements. A runner-up claims nothing, and neither does the spot check. */
function headlineOf(finding) {
  const given = classTag(finding.subject.label);
  const size = withCommas(finding.members.length);
  if (finding.kind === "spot") return ["Labelled ", given, ". Is that right?"];
  if (finding.kind === "conflict") return ["Labelled ", given, ". The reviewers disagree"];
  if (finding.kind === "decided") return ["Labelled ", given];
  if (!finding.flagged) return hasCopies(finding) ? ["Alike, but not flagged"] : ["Labelled ", given, ", not flagged"];
  if (finding.kind === "odd") return ["An odd example of ", given];
  if (finding.kind === "leak") return [`A ${splitWord(finding.subject)} example with a copy in training`];
  if (finding.kind === "copy") {
    return labelsConflict(finding) ? [`${size} copies with conflicting labels`] : [`${size} copies of one `, given];
  }
  if (finding.suggested === null) return ["Labelled ", given, ", which is doubtful"];
  return ["Labelled ", given, ", probably ", classTag(finding.suggested, "suggested")];
}

/** The few words under a finding's card. */
function captionOf(finding) {
  const names = new Set(finding.members.map(classOf));
  if (finding.flagged && finding.suggested !== null) return `${classOf(finding.subject)} → ${classes[finding.suggested]}`;
  return [...names].join(" ≠ ");
}

// A change has the rows that are `removed`, and those that are `added`.

const NO_CHANGE = { removed: [], added: [] };
const together = (changes) => ({
  removed: [...new Set(changes.flatMap((change) => change.removed))],
  added: [...byRowKey(changes.flatMap((change) => change.added)).values()],
});
const rowsAbout = (example, about) => outcome.rowsOn(example).filter((row) => row.about === about);
const copyRowsOf = (finding) => finding.members.flatMap((example) => rowsAbout(example, "copy"));

/** Answer one question about one example, in place of any earlier answer that the data does not have yet. */
function toAnswer(example, about, action, label) {
  const isCarriedOut = (row) => row.action === "relabel" && row.label === classOf(example) && (action === "keep" || sawOtherLabel(row, example));
  const isReplaced = (row) => (row.cluster ? row.action === "distinct" && action === "drop" : !isCarriedOut(row));
  return { removed: rowsAbout(example, about).filter(isReplaced), added: [newRow(example, about, action, { label })] };
}

/** A verdict on a label. An example that was dropped for its label comes back only under Labels or Decisions. */
function toJudge(finding, example, action, label) {
  const staysDropped = outcome.answer(example, "label")?.action === "drop" && !["label", "decided"].includes(finding.kind);
  return staysDropped ? NO_CHANGE : toAnswer(example, "label", action, label);
}

/** The rows of a set. Its name depends on its members alone, so that reviewers who agree write the same rows. */
function setRows(members, action) {
  const cluster = `s${hashOf(members.map((example) => example.check).sort().join())}`;
  return members.map((example) => newRow(example, "copy", action, { cluster }));
}

/** Declare the members to be no copies. For a leak, that is said of the held-out one and each training example. */
function toDistinguish(finding) {
  const isSettledByDrops = isDecided(finding) && copyRowsOf(finding).some((row) => row.action !== "distinct");
  const removed = isSettledByDrops ? copyRowsOf(finding) : copyRowsOf(finding).filter((row) => row.action === "copy");
  const isGone = (example) => !isSettledByDrops && rowsAbout(example, "copy").some((row) => row.action === "drop");
  const sets = finding.kind === "leak" ? trainingCopies(finding).map((copy) => [finding.subject, copy]) : [finding.members];
  return { removed, added: sets.flatMap((members) => setRows(members.filter((example) => !isGone(example)), "distinct")) };
}

function toKeep(finding) {
  if (hasCopies(finding)) return toDistinguish(finding);
  return finding.kind === "odd" ? toAnswer(finding.subject, "odd", "keep") : toJudge(finding, finding.subject, "keep");
}

function toDrop(finding) {
  if (finding.kind === "spot") return NO_CHANGE;
  const drops = targetsOf(finding).map((example) => toAnswer(example, aboutOf(finding), "drop"));
  const takesTheLast = finding.kind === "leak" && stayingOf(finding).every((example) => example === finding.subject);
  const earlierDrops = takesTheLast ? copyRowsOf(finding).filter((row) => row.action === "drop") : [];
  return together([...drops, { removed: earlierDrops, added: [] }]);
}

function toBeUnsure(finding) {
  if (hasCopies(finding)) return NO_CHANGE;
  return finding.kind === "odd" ? toAnswer(finding.subject, "odd", "unsure") : toJudge(finding, finding.subject, "unsure");
}

const toRelabel = (finding, label) => together(targetsOf(finding).map((each) => toJudge(finding, each, "relabel", classes[label])));

function toClear(finding) {
  const isWhole = ["decided", "conflict"].includes(finding.kind);
  const own = (example) => (isWhole ? outcome.rowsOn(example) : rowsAbout(example, aboutOf(finding)));
  return { removed: finding.members.flatMap(own), added: [] };
}

function toKeepOnly(finding, kept) {
  const added = finding.members.map((example) => newRow(example, "copy", example === kept ? "keep" : "drop"));
  return { removed: copyRowsOf(finding), added };
}

/** The member of an example's cluster that would be the last to stay without it, if just one would. */
function lastBeside(example) {
  const cluster = example.findings.find((finding) => finding.flagged && hasCopies(finding));
  const others = cluster ? stayingOf(cluster).filter((other) => other !== example) : [];
  return others.length === 1 ? others[0] : undefined;
}

/** Drop one copy. If one other is left, that is the chosen one, so that a reviewer who drops it is in conflict. */
function toDropCopy(example) {
  const last = lastBeside(example);
  return together([toAnswer(example, "copy", "drop"), last ? toAnswer(last, "copy", "keep") : NO_CHANGE]);
}

/** End a conflict in favour of one row. A set that opposes it goes whole, and so does a drop of the last copy. */
function toSideWith(chosen) {
  const example = exampleOfRow(chosen);
  const opposing = outcome.conflicts.get(example).filter((row) => areOpposed(chosen, row, outcome.sets));
  const last = chosen.about === "copy" && chosen.action === "drop" && lastBeside(example);
  opposing.push(...(outcome.conflicts.get(last) ?? []).filter((row) => row.about === "copy" && row.action === "drop"));
  const sets = new Set(opposing.filter((row) => row.cluster && chosen.cluster).map(setOf));
  return { removed: allDecisions().filter((row) => opposing.includes(row) || sets.has(setOf(row))), added: [] };
}

/** To keep one of a cluster. There is no such proposal while its label is in doubt, or some are declared no copies. */
function copyProposal(finding) {
  const open = openCopies(finding);
  const kept = outcome.keptCopies(open);
  const hasDistinct = (one) => outcome.agreedOn(one).some((row) => row.action === "distinct");
  if (kept.length !== 1 || open.filter(hasDistinct).some((one) => open.some((other) => other !== one && outcome.areDistinct(one, other)))) {
    return null;
  }
  const words = `Keep no. ${finding.members.indexOf(kept[0]) + 1}, drop the rest`;
  return { words, bulkWords: "Keep one of each", change: () => ({ removed: [], added: setRows(open, "copy") }) };
}

/** The usual remedy, with its words for one finding and for many. Runners-up have none. */
function proposalFor(finding) {
  if (!finding.flagged) return null;
  if (hasCopies(finding)) return copyProposal(finding);
  if (finding.suggested === null) return null;
  const words = `Relabel as ${classes[finding.suggested]}`;
  return { words, bulkWords: "Relabel as suggested", change: () => toRelabel(finding, finding.suggested) };
}

/** One row in words. */
function rowWords({ about, action, label }) {
  if (action === "relabel") return `Relabel as ${label}`;
  if (action === "keep") return { label: "The label is right", odd: "It is no junk", copy: "Keep this copy" }[about];
  return { drop: "Drop it", unsure: "Cannot tell", copy: "Keep one of its copies", distinct: "It is no copy" }[action];
}

/** What has become of an example, as a tone and a few words. */
function fateOf(example) {
  if (outcome.conflicts.has(example)) return { tone: "partial", words: "Conflict" };
  if (outcome.isDropped(example)) return { tone: "drop", words: "Dropped" };
  if (outcome.labelOf(example) !== example.label) return { tone: "relabel", words: `→ ${classes[outcome.labelOf(example)]}` };
  const agreed = outcome.agreedOn(example);
  if (!agreed.length) return { tone: "", words: "" };
  return agreed.every((row) => row.action === "unsure") ? { tone: "partial", words: "Cannot tell" } : { tone: "keep", words: "Kept" };
}

/** What a finding's card says was decided. An answer to another question does not show. */
function outcomeOf(finding) {
  if (!hasCopies(finding)) return isDecided(finding) || finding.kind === "conflict" ? fateOf(finding.subject) : { tone: "", words: "" };
  const dropped = finding.members.length - stayingOf(finding).length;
  if (!isDecided(finding)) return dropped ? { tone: "partial", words: "Partly decided" } : { tone: "", words: "" };
  return dropped ? { tone: "drop", words: `${withCommas(dropped)} dropped` } : { tone: "keep", words: "No copies" };
}
