// What each kind of finding means: its words, the examples that a decision is about, and what is proposed.
// A finding's first member is its subject. The further members of a leak are its copies in training.
// The kind "decided" is the page's own: one finding for each example that has a decision.

const KIND_TITLES = { ...review.kinds, decided: "Decisions" };

const subjectOf = (finding) => finding.members[0];
const classOf = (example) => classes[example.label];
const splitWord = (example) => ({ train: "training", valid: "validation" })[example.split] ?? example.split;
const hasCopies = (finding) => finding.members.length > 1;
const labelsConflict = (finding) => finding.members.some((example) => example.label !== subjectOf(finding).label);

/** The examples that keep, drop and relabel apply to. */
const targetsOf = (finding) => (finding.kind === "copy" ? finding.members : [subjectOf(finding)]);
const isDecided = (finding) => targetsOf(finding).every(decisionOn);

function findingsOfKind(kind) {
  if (kind !== "decided") return findings.filter((finding) => finding.kind === kind);
  const decided = [...decisions.keys()].map((key) => examplesByKey.get(key)).filter(Boolean);
  return decided.map((example) => ({ kind, flagged: true, members: [example], neighbours: [], suggested: null }));
}

/** A class's name, set apart from the words around it. */
const classTag = (label, tone = "") => element("bdi", { class: `class-tag ${tone}` }, classes[label]);

/** What the finding claims, as text and elements. A runner-up claims nothing. */
function headlineOf(finding) {
  const given = classTag(subjectOf(finding).label);
  const size = withCommas(finding.members.length);
  if (finding.kind === "decided") return ["Labelled ", given];
  if (!finding.flagged) return hasCopies(finding) ? ["Alike, but not flagged"] : ["Labelled ", given, ", not flagged"];
  if (finding.kind === "odd") return ["An odd example of ", given];
  if (finding.kind === "leak") return [`A ${splitWord(subjectOf(finding))} example with a copy in training`];
  if (finding.kind === "copy") {
    return labelsConflict(finding) ? [`${size} copies with conflicting labels`] : [`${size} copies of one `, given];
  }
  if (finding.suggested === null) return ["Labelled ", given, ", probably wrongly"];
  return ["Labelled ", given, ", probably ", classTag(finding.suggested, "suggested")];
}

/** The few words under a finding's card. */
function captionOf(finding) {
  const names = new Set(finding.members.map(classOf));
  if (finding.flagged && finding.suggested !== null) return `${classOf(subjectOf(finding))} → ${classes[finding.suggested]}`;
  return [...names].join(" ≠ ");
}

// A choice is a list of entries for `commit`: an example's key, and its decision.

const entry = (example, action, label) => [keyOf(example), newDecision(example, action, label)];

/** To keep a copy, or an odd example, says nothing of its label. So a correction of the label stands. */
function keepEntry(example, finding) {
  const earlier = decisionOn(example);
  const isAboutLabel = finding.kind === "label" || finding.kind === "decided";
  if (earlier?.action === "relabel" && !isAboutLabel) return [keyOf(example), earlier];
  return entry(example, "keep");
}

const toKeep = (finding) => targetsOf(finding).map((example) => keepEntry(example, finding));
const toDrop = (finding) => targetsOf(finding).map((example) => entry(example, "drop"));
const toRelabel = (finding, label) => targetsOf(finding).map((example) => entry(example, "relabel", classes[label]));
const toClear = (finding) => finding.members.map((example) => [keyOf(example), undefined]);

function toKeepOnly(finding, kept) {
  return finding.members.map((example) => (example === kept ? keepEntry(example, finding) : entry(example, "drop")));
}

/** The usual remedy, with its words for one finding and for many. Runners-up and conflicting copies have none. */
function proposalFor(finding) {
  if (!finding.flagged) return null;
  if (finding.suggested !== null) {
    const words = `Relabel as ${classes[finding.suggested]}`;
    return { words, bulkWords: "Relabel as suggested", entries: () => toRelabel(finding, finding.suggested) };
  }
  if (!hasCopies(finding)) return null;
  if (finding.kind === "leak") {
    const bulkWords = "Drop the training copies";
    const words = finding.members.length > 2 ? bulkWords : "Drop the training copy";
    return { words, bulkWords, entries: () => toKeepOnly(finding, subjectOf(finding)) };
  }
  if (labelsConflict(finding)) return null;
  const first = finding.members.find((example) => decisionOn(example)?.action !== "drop") ?? subjectOf(finding);
  const words = `Keep no. ${finding.members.indexOf(first) + 1}, drop the rest`;
  return { words, bulkWords: "Keep one of each", entries: () => toKeepOnly(finding, first) };
}

/** A decision in words. */
function decisionWords(decision) {
  if (decision.action === "relabel") return `→ ${decision.label}`;
  return decision.action === "keep" ? "Kept" : "Dropped";
}

/** What was decided about a finding's members, as a tone and a few words. */
function outcomeOf(finding) {
  const decided = finding.members.map(decisionOn).filter(Boolean);
  if (!decided.length) return { tone: "", words: "" };
  if (!hasCopies(finding)) return { tone: decided[0].action, words: decisionWords(decided[0]) };
  if (!isDecided(finding)) return { tone: "partial", words: "Partly decided" };
  const dropped = decided.filter((decision) => decision.action === "drop").length;
  if (dropped) return { tone: "drop", words: `${withCommas(dropped)} dropped` };
  return { tone: decided[0].action, words: decisionWords(decided[0]) };
}
