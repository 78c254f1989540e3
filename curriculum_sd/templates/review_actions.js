// What the user can do, and the bar of buttons that offers it. A decision applies to the selection, if there is one.

function chosenFindings() {
  if (queue.selected.size) return [...queue.selected];
  return queue.findings.length ? [currentFinding()] : [];
}

/** What a change does, as a sentence. */
function describeChange({ removed, added }) {
  const examplesOf = (list) => new Set(list.map(exampleOfRow));
  if (!added.length) return `Took back the decisions on ${counted(examplesOf(removed).size, "example")}.`;
  if (added.length === 1) return `Example ${added[0].id}: ${rowWords(added[0])}.`;
  const verbs = { keep: "kept", drop: "dropped", relabel: "relabelled", unsure: "cannot tell", copy: "are copies", distinct: "are no copies" };
  const counts = [...grouped(added, (row) => row.action)].map(([action, list]) => `${withCommas(examplesOf(list).size)} ${verbs[action]}`);
  return `${counts.join(", ")}.`;
}

const isEmpty = (change) => !change.added.length && !change.removed.length;

/** Record a change, and return the sentences that say so. */
function record(change) {
  const sentences = [describeChange(change)];
  const overruled = change.added.length ? newAmong(change.removed, change.added).length : 0;
  const removed = new Set(change.removed);
  const added = newAmong(change.added, allDecisions().filter((row) => !removed.has(row)));
  commit({ removed: change.removed, added }, sentences[0], currentFinding() && findingKey(currentFinding()));
  if (overruled) sentences.push(`This replaced ${counted(overruled, "earlier decision")}.`);
  const [only, another] = change.added;
  if (only && !another && only.action !== "drop" && outcome.isDropped(exampleOfRow(only))) {
    sentences.push("It stays dropped, as decided in another tab.");
  }
  return sentences.join(" ");
}

/** Decide on the chosen findings. After a single one that is then settled, go on to the next. */
function decide(changeFor) {
  const chosen = chosenFindings().filter((finding) => finding.kind !== "conflict");
  const changes = chosen.map(changeFor);
  if (changes.every(isEmpty)) return;
  const wasBulk = queue.selected.size > 0;
  const message = record(together(changes));
  if (!wasBulk) return goOn(message);
  queue.selected = new Set(chosen.filter((finding, index) => isEmpty(changes[index]) && !isDecided(finding)));
  const remark = ` ${withCommas(queue.selected.size)} with no proposal stay selected.`;
  announce(queue.selected.size ? message + remark : message);
  draw();
}

function goOn(message) {
  if (!isDecided(currentFinding())) return announce(message);
  const isLast = queue.position === queue.findings.length - 1;
  announce(isLast ? `${message} That was the last in this list.` : message);
  moveTo(queue.position + 1);
}

const accept = () => decide((finding) => proposalFor(finding)?.change() ?? NO_CHANGE);
const keep = () => decide(toKeep);
const drop = () => decide(toDrop);
const unsure = () => decide(toBeUnsure);

function relabel() {
  const [first] = chosenFindings();
  if (first && first.kind !== "conflict") openPicker(first, first.subject, (label) => decide((finding) => toRelabel(finding, label)));
}

function clearDecisions() {
  const change = together(chosenFindings().map(toClear));
  if (!isEmpty(change)) announce(record(change));
}

/** Keep that one of the current finding's copies and drop the others, or take that side in a conflict. */
function chooseNumber(index) {
  const finding = currentFinding();
  queue.selected.clear();
  if (finding.kind === "conflict" && sidesOf(finding)[index]) goOn(record(toSideWith(sidesOf(finding)[index])));
  else if (hasCopies(finding) && finding.members[index]) decide(() => toKeepOnly(finding, finding.members[index]));
}

/** Decide on one example, whether it is a finding or only shown beside one. */
function decideExample(change) {
  announce(isEmpty(change) ? "It was dropped for its label. Clear that under Decisions first." : record(change));
}

function relabelExample(example) {
  const finding = currentFinding();
  openPicker(finding, example, (label) => decideExample(toJudge(finding, example, "relabel", classes[label])));
}

/** Say that a step was undone or redone, and go back to where it was made, if that is in the queue. */
function revisit(step, verb) {
  if (!step) return;
  announce(`${verb}. ${step.description}`);
  const position = queue.findings.findIndex((finding) => findingKey(finding) === step.at);
  if (position >= 0) moveTo(position);
}

const undo = () => revisit(undoStep(), "Undone");
const redo = () => revisit(redoStep(), "Redone");

function nextUndecided() {
  const later = queue.findings.findIndex((finding, position) => position > queue.position && !isDecided(finding));
  const position = later >= 0 ? later : queue.findings.findIndex((finding) => !isDecided(finding));
  if (position >= 0) moveTo(position);
  else announce("Every finding in this list is decided.");
}

function lookOrListen() {
  const subject = currentFinding().subject;
  if (subject.media.clip) togglePlayback(subject);
  else lookClosely(subject);
}

/** What follows "Drop" on its button, where it is not plain which examples are meant. */
function scopeWords(chosen) {
  const count = new Set(chosen.flatMap(targetsOf)).size;
  if (count > 2) return ` all ${withCommas(count)}`;
  if (count === 2) return " both";
  return queue.kind === "leak" ? ` the ${splitWord(chosen[0].subject)} one` : "";
}

function keepWords(chosen) {
  if (aboutOf(chosen[0]) !== "label") return { odd: "No junk", copy: "No copies", leak: "No copy" }[queue.kind];
  return chosen.length > 1 ? `Keep${scopeWords(chosen)}` : `Keep as ${classOf(chosen[0].subject)}`;
}

/** Word the buttons for the findings that they would apply to. */
function drawActions() {
  const chosen = chosenFindings();
  if (!chosen.length) return;
  const isBulk = queue.selected.size > 0;
  const setWords = (id, words) => (byId(id).firstElementChild.textContent = words);
  const proposal = proposalFor(chosen.find(proposalFor) ?? chosen[0]);
  byId("accept").hidden = !proposal;
  if (proposal) setWords("accept", isBulk ? proposal.bulkWords : proposal.words);

  setWords("keep", keepWords(chosen));
  setWords("drop", `Drop${scopeWords(chosen)}`);
  setWords("relabel", "Relabel…");
  for (const id of ["keep", "drop", "relabel", "unsure"]) byId(id).hidden = queue.kind === "conflict";
  byId("drop").hidden ||= queue.kind === "spot";
  byId("unsure").hidden ||= aboutOf(chosen[0]) === "copy";
  byId("clear").disabled = chosen.every((finding) => isEmpty(toClear(finding)));

  const place = `${withCommas(queue.position + 1)} of ${withCommas(queue.findings.length)}`;
  byId("place").textContent = isBulk ? `${withCommas(chosen.length)} selected` : place;
  byId("actions").classList.toggle("bulk", isBulk);
  byId("previous").disabled = queue.position === 0;
  byId("next").disabled = queue.position === queue.findings.length - 1;
}
