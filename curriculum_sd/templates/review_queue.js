// The findings that pass the filters, as pages of cards: which is the current one, and which are selected.
// The queue is not filtered again after a decision, so no card moves from under the pointer.

const PAGE_SIZE = 60;
const FILTERS = ["split", "class", "suggested", "state", "text"];

const queue = { kind: null, findings: [], position: 0, selected: new Set(), drawnPage: null };

const currentFinding = () => queue.findings[queue.position];
const currentPage = () => Math.floor(queue.position / PAGE_SIZE);
const pageCount = () => Math.ceil(queue.findings.length / PAGE_SIZE);
const findingsOnPage = () => queue.findings.slice(currentPage() * PAGE_SIZE, (currentPage() + 1) * PAGE_SIZE);
const filterField = (name) => byId(`filter-${name}`);

function fillFilters() {
  const classOptions = () => classes.map((name, label) => new Option(name, label));
  filterField("split").append(new Option("All", ""), ...review.splits.map((name) => new Option(name, name)));
  filterField("class").append(new Option("All", ""), ...classOptions());
  filterField("suggested").append(new Option("Any", ""), ...classOptions());
}

function resetFilters() {
  for (const name of FILTERS) filterField(name).value = "";
}

/** A test of whether a finding passes the filters, as they are set now. */
function currentFilter() {
  const wanted = Object.fromEntries(FILTERS.map((name) => [name, filterField(name).value]));
  const sought = wanted.text.trim().toLowerCase();
  const mentions = (example) => `${example.id}\n${example.media.text ?? ""}`.toLowerCase().includes(sought);
  const tests = [];
  if (!filterField("runners-up").checked) tests.push((finding) => finding.flagged);
  if (wanted.split) tests.push((finding) => targetsOf(finding).some((example) => example.split === wanted.split));
  if (wanted.class) tests.push((finding) => targetsOf(finding).some((example) => example.label === Number(wanted.class)));
  if (wanted.suggested && queue.kind === "label") tests.push((finding) => finding.suggested === Number(wanted.suggested));
  if (wanted.state === "undecided") tests.push((finding) => !isDecided(finding));
  else if (wanted.state) tests.push((finding) => finding.members.some((each) => fateOf(each).tone === wanted.state));
  if (sought) tests.push((finding) => finding.members.some(mentions));
  return (finding) => tests.every((test) => test(finding));
}

/** Say why the queue is empty. */
function emptyWords(all) {
  if (queue.kind === "decided" && !all.length) return "There are no decisions yet.";
  if (queue.kind === "conflict" && !all.length) return "There are no conflicts.";
  if (all.some((finding) => finding.flagged)) return "No finding passes these filters.";
  if (all.length && !filterField("runners-up").checked) return "Nothing was flagged here. The runners-up are hidden.";
  return "Nothing was flagged here.";
}

/** Fill the queue with the findings of its kind, and start at the first that is undecided. */
function fillQueue() {
  const all = findingsOfKind(queue.kind);
  queue.findings = all.filter(currentFilter());
  queue.position = Math.max(0, queue.findings.findIndex((finding) => !isDecided(finding)));
  queue.selected.clear();
  queue.drawnPage = null;

  const runnersUp = all.filter((finding) => !finding.flagged).length;
  byId("runners-up-text").textContent = `Runners-up (${withCommas(runnersUp)})`;
  byId("runners-up-field").hidden = !runnersUp;
  byId("suggested-field").hidden = queue.kind !== "label";
  byId("empty").textContent = emptyWords(all);
  byId("empty").hidden = queue.findings.length > 0;
  byId("workspace").classList.toggle("is-empty", !queue.findings.length);
}

function moveTo(position) {
  queue.position = clamp(position, 0, queue.findings.length - 1);
  draw();
}

function select(chosen) {
  chosen.forEach((finding) => queue.selected.add(finding));
  draw();
}

function selectNone() {
  queue.selected.clear();
  draw();
}

function toggleSelected(finding) {
  if (!queue.selected.delete(finding)) queue.selected.add(finding);
  draw();
}

/** A click goes to a card. With Shift it selects a range, and on the tick box, or with Ctrl, that card alone. */
function clickCard(event, position) {
  const previous = queue.position;
  queue.position = position;
  if (event.shiftKey) select(queue.findings.slice(Math.min(previous, position), Math.max(previous, position) + 1));
  else if (event.ctrlKey || event.metaKey || event.target.matches(".tick")) toggleSelected(currentFinding());
  else draw();
}

function newCard(finding, position) {
  const caption = captionOf(finding);
  const attributes = {
    id: `card-${position}`,
    class: "card",
    role: "option",
    title: caption,
    click: (event) => clickCard(event, position),
    dblclick: (event) => event.target.matches(".tick") || lookOrListen(),
  };
  const card = element("div", attributes, mediaBox(finding.subject));
  card.append(element("span", { class: "caption" }, caption), element("span", { class: "badge" }));
  card.append(element("span", { class: "tick", title: "Select", "aria-hidden": "true" }));
  if (!finding.flagged) card.append(element("span", { class: "corner" }, "runner-up"));
  else if (finding.kind === "copy") card.append(element("span", { class: "corner" }, `×${finding.members.length}`));
  card.classList.toggle("conflict", finding.flagged && labelsConflict(finding));
  return card;
}

/** The number of cards in a row of the grid. */
const cardsInRow = () => getComputedStyle(byId("cards")).gridTemplateColumns.split(" ").length;

/** Make the cards if the page has changed, and bring their marks up to date. */
function drawQueue() {
  const cards = byId("cards");
  const first = currentPage() * PAGE_SIZE;
  const shown = findingsOnPage();
  if (queue.drawnPage !== currentPage()) {
    cards.replaceChildren(...shown.map((finding, offset) => newCard(finding, first + offset)));
    queue.drawnPage = currentPage();
  }
  shown.forEach((finding, offset) => {
    const card = cards.children[offset];
    const { tone, words } = outcomeOf(finding);
    card.dataset.tone = tone;
    card.querySelector(".badge").textContent = words;
    card.classList.toggle("current", finding === currentFinding());
    card.setAttribute("aria-selected", queue.selected.has(finding));
  });
  cards.setAttribute("aria-activedescendant", `card-${queue.position}`);

  byId("page-number").value = currentPage() + 1;
  byId("page-count").textContent = `of ${withCommas(pageCount())}`;
  byId("previous-page").disabled = currentPage() === 0;
  byId("next-page").disabled = currentPage() >= pageCount() - 1;
  byId("pager").hidden = pageCount() < 2;
  byId("select-page").hidden = pageCount() < 2;
  byId("select-all").textContent = `Select all ${withCommas(queue.findings.length)}`;
  byId("select-none").hidden = !queue.selected.size;
}

/** Scroll the cards, and nothing around them, until the current one is in view. */
function revealCurrentCard() {
  const cards = byId("cards");
  const card = cards.querySelector(".current")?.getBoundingClientRect();
  if (!card) return;
  const view = cards.getBoundingClientRect();
  const margin = 12;
  cards.scrollTop += Math.min(0, card.top - margin - view.top) + Math.max(0, card.bottom + margin - view.bottom);
  cards.scrollLeft += Math.min(0, card.left - margin - view.left) + Math.max(0, card.right + margin - view.right);
}

function turnToPage(page) {
  moveTo(clamp(page, 0, pageCount() - 1) * PAGE_SIZE);
}
