// What the user can do, and the bar of buttons that offers it. A decision applies to the selection, if there is one.

function chosenFindings() {
  if (queue.selected.size) return [...queue.selected];
  return queue.findings.length ? [currentFinding()] : [];
}

/** What some changes do, as a sentence. */
function describeChanges(changes) {
  const made = [...changes.values()];
  const verbs = { keep: "kept", drop: "dropped", relabel: "relabelled", clear: "cleared" };
  if (made.length === 1) {
    const [[key, decision]] = changes;
    const newClass = decision?.label ? ` as ${decision.label}` : "";
    return `Example ${examplesByKey.get(key).id} ${verbs[decision?.action ?? "clear"]}${newClass}.`;
  }
  const counts = Object.entries(verbs).map(([action, verb]) => {
    const count = made.filter((decision) => (decision?.action ?? "clear") === action).length;
    return count ? `${withCommas(count)} ${verb}` : "";
  });
  return `${counts.filter(Boolean).join(", ")}.`;
}

/** Whether a change contradicts a decision that was made before, perhaps under another kind. */
function overrules([key, decision]) {
  const earlier = decisions.get(key);
  return Boolean(earlier && decision) && decisionWords(earlier) !== decisionWords(decision);
}

/** Record some entries, and return the sentence that says so. */
function record(entries) {
  const changes = new Map(entries);
  const overruled = [...changes].filter(overrules).length;
  const description = describeChanges(changes);
  commit(changes, description, currentFinding());
  return overruled ? `${description} This replaced ${counted(overruled, "earlier decision")}.` : description;
}

/** Decide on the chosen findings. After a single one, go on to the next. */
function decide(entriesFor) {
  const entries = chosenFindings().flatMap(entriesFor);
  if (!entries.length) return;
  const wasBulk = queue.selected.size > 0;
  const message = record(entries);
  if (wasBulk) {
    const wasSkipped = (finding) => !entriesFor(finding).length;
    queue.selected = new Set([...queue.selected].filter(wasSkipped));
    const remark = ` ${withCommas(queue.selected.size)} with no proposal stay selected.`;
    announce(queue.selected.size ? message + remark : message);
    draw();
  } else {
    const isLast = queue.position === queue.findings.length - 1;
    announce(isLast ? `${message} That was the last in this list.` : message);
    moveTo(queue.position + 1);
  }
}

const accept = () => decide((finding) => proposalFor(finding)?.entries() ?? []);
const keep = () => decide(toKeep);
const drop = () => decide(toDrop);

function relabel() {
  const [first] = chosenFindings();
  if (first) openPicker(first, (label) => decide((finding) => toRelabel(finding, label)));
}

function clearDecisions() {
  const entries = chosenFindings().flatMap(toClear).filter(([key]) => decisions.has(key));
  if (entries.length) announce(record(entries));
}

/** Keep one of the current finding's copies, and drop the others. */
function keepOnly(index) {
  const finding = currentFinding();
  if (!finding || !hasCopies(finding) || index >= finding.members.length) return;
  queue.selected.clear();
  decide(() => toKeepOnly(finding, finding.members[index]));
}

/** Decide on one example, whether it is a finding or only shown beside one. */
function decideExample(example, action, label) {
  announce(record([entry(example, action, label)]));
}

function relabelExample(example) {
  openPicker(currentFinding(), (label) => decideExample(example, "relabel", classes[label]));
}

/** Say that a step was undone or redone, and go back to where it was made, if that is in the queue. */
function revisit(step, verb) {
  if (!step) return;
  announce(`${verb}. ${step.description}`);
  if (queue.findings.includes(step.finding)) moveTo(queue.findings.indexOf(step.finding));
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
  const subject = subjectOf(currentFinding());
  if (subject.media.clip) togglePlayback(subject);
  else lookClosely(subject);
}

/** What follows "Keep" and "Drop" on their buttons, where it is not plain which examples are meant. */
function scopeWords(chosen) {
  const count = new Set(chosen.flatMap(targetsOf)).size;
  if (count > 2) return ` all ${withCommas(count)}`;
  if (count === 2) return " both";
  return queue.kind === "leak" ? ` the ${splitWord(subjectOf(chosen[0]))} one` : "";
}

/** Word the buttons for the findings that they would apply to. */
function drawActions() {
  const chosen = chosenFindings();
  if (!chosen.length) return;
  const isBulk = queue.selected.size > 0;
  const setWords = (id, words) => (byId(id).firstElementChild.textContent = words);
  const proposal = chosen.map(proposalFor).find(Boolean);
  byId("accept").hidden = !proposal;
  if (proposal) setWords("accept", isBulk ? proposal.bulkWords : proposal.words);

  const scope = scopeWords(chosen);
  setWords("keep", `Keep${scope}`);
  setWords("drop", `Drop${scope}`);
  setWords("relabel", "Relabel…");
  byId("clear").disabled = !chosen.some((finding) => finding.members.some(decisionOn));

  const place = `${withCommas(queue.position + 1)} of ${withCommas(queue.findings.length)}`;
  byId("place").textContent = isBulk ? `${withCommas(chosen.length)} selected` : place;
  byId("actions").classList.toggle("bulk", isBulk);
  byId("previous").disabled = queue.position === 0;
  byId("next").disabled = queue.position === queue.findings.length - 1;
}
