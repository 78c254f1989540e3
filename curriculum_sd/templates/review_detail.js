// The current finding, beside what helps to judge it: its copies, its nearest neighbours and typical examples.

const COPIES_AT_ONCE = 24;

let drawnFinding = null;

function typicalRow(label, tone) {
  return { title: ["Typical of ", classTag(label, tone)], examples: examplesAt(review.typical[label] ?? []) };
}

/** The rows of examples to compare a finding's subject with. */
function comparisonsFor(finding) {
  if (hasCopies(finding) && !labelsConflict(finding)) return [];
  const given = [...new Set(finding.members.map((example) => example.label))].slice(0, 4);
  const rows = [{ title: ["Nearest in training"], examples: finding.neighbours, showsClasses: true }];
  rows.push(...given.map((label) => typicalRow(label)));
  if (finding.suggested !== null) rows.push(typicalRow(finding.suggested, "suggested"));
  return rows.filter((row) => row.examples.length);
}

/** Open the viewer on one example, from which it steps through all that are shown with the current finding. */
function lookClosely(example) {
  const finding = currentFinding();
  const compared = comparisonsFor(finding).flatMap((row) => row.examples);
  openViewer([...new Set([...finding.members, ...compared])], example);
}

function comparisonRow(row, finding) {
  const figures = row.examples.map((example) => {
    const tone = example.label === finding.suggested ? "suggested" : "";
    return exampleFigure(example, row.showsClasses && classTag(example.label, tone), lookClosely);
  });
  return element("section", {}, element("h3", {}, row.title), element("div", { class: "row" }, figures));
}

function subjectWithComparisons(finding) {
  const subject = finding.subject;
  const rows = comparisonsFor(finding).map((row) => comparisonRow(row, finding));
  return element(
    "div",
    { class: "comparison" },
    element("div", { class: "subject" }, exampleFigure(subject, originOf(subject), lookClosely)),
    element("div", { class: "rows" }, rows),
  );
}

function copyFigure(finding, example, index) {
  const twin = finding.members[index === 0 ? 1 : 0];
  const key = index < 9 && element("kbd", { "aria-hidden": "true" }, String(index + 1));
  const button = (words, tone, click) => element("button", { class: `link ${tone}`, click }, words);
  const caption = [
    element("span", {}, `${index + 1}. `, classTag(example.label, labelsConflict(finding) ? "conflict" : ""), " ", originOf(example)),
    element("button", { class: "keep-only", click: () => chooseNumber(index) }, "Keep this one, drop the others", key),
    element(
      "span",
      { class: "single-choices" },
      button("Label is right", "keep", () => decideExample(toJudge(finding, example, "keep"))),
      button("Drop", "drop", () => decideExample(toDropCopy(example))),
      button("Relabel…", "relabel", () => relabelExample(example)),
    ),
  ];
  return exampleFigure(example, caption, lookClosely, twin);
}

/** The copies side by side. A very large cluster is shown a part at a time. */
function copiesSideBySide(finding) {
  const grid = element("div", { class: "copies" });
  const more = element("button", { class: "more", click: showMore });

  function showMore() {
    const first = grid.children.length;
    const part = finding.members.slice(first, first + COPIES_AT_ONCE);
    grid.append(...part.map((example, offset) => copyFigure(finding, example, first + offset)));
    const remaining = finding.members.length - grid.children.length;
    more.textContent = `Show more (${withCommas(remaining)} left)`;
    more.hidden = !remaining;
    showDecisions();
  }

  showMore();
  const rows = comparisonsFor(finding).map((row) => comparisonRow(row, finding));
  return element("div", {}, grid, more, element("div", { class: "rows below-copies" }, rows));
}

/** Links to the other flagged findings about the same examples, one for each kind. */
function otherFindingLinks(finding) {
  if (finding.kind === "spot") return null; // that the audit suspects it would sway the verdict
  const others = targetsOf(finding).flatMap((example) => example.findings);
  const flagged = others.filter((other) => other.flagged && ![finding.kind, "spot"].includes(other.kind));
  const oneOfEachKind = new Map(flagged.map((other) => [other.kind, other]));
  if (!oneOfEachKind.size) return null;
  const link = (other) => element("button", { class: "link", click: () => openFinding(other) }, KIND_TITLES[other.kind]);
  return element("p", { class: "also" }, "Also under:", [...oneOfEachKind.values()].map(link));
}

/** One row of each opinion in a conflict. */
const sidesOf = (finding) => [...new Map((outcome.conflicts.get(finding.subject) ?? []).map((row) => [rowWords(row), row])).values()];

function conflictButtons(finding) {
  const button = (row, index) => element("button", { click: () => chooseNumber(index) }, rowWords(row), element("kbd", { "aria-hidden": "true" }, String(index + 1)));
  return element("p", { class: "sides" }, sidesOf(finding).map(button));
}

function drawDetail() {
  const finding = currentFinding();
  if (finding === drawnFinding && finding?.kind !== "conflict") return;
  drawnFinding = finding;
  player.pause();
  const detail = byId("detail");
  if (!finding) return detail.replaceChildren();
  const parts = [
    element("h2", {}, headlineOf(finding)),
    finding.reason && element("p", { class: "reason" }, finding.reason),
    otherFindingLinks(finding),
    finding.kind === "conflict" && conflictButtons(finding),
  ];
  const body = hasCopies(finding) ? copiesSideBySide(finding) : subjectWithComparisons(finding);
  detail.replaceChildren(element("div", { class: "claim" }, parts), body);
  detail.scrollTop = 0;
  const top = detail.getBoundingClientRect().top;
  if (top < 0) scrollBy(0, top); // on a phone the whole page scrolls
  if (byId("autoplay").checked) togglePlayback(finding.subject);
}
