// The tabs and the header, and `draw`, which brings the whole page up to date after any change.

const TABS = ["overview", ...Object.keys(KIND_TITLES)];
const flaggedFindings = findings.filter((finding) => finding.flagged && finding.kind !== "spot");
const spotCheck = findingsOfKind("spot");
const PLACE_KEY = `curriculum_sd.place.${review.key}.${findings.length}.${review.decisions.length}`; // of this very page

const currentTab = () => document.body.dataset.tab;
const focusCards = () => byId("cards").focus({ preventScroll: true });

function openTab(tab) {
  document.body.dataset.tab = tab;
  byId("overview").hidden = tab !== "overview";
  byId("workspace").hidden = tab === "overview";
  queue.kind = tab;
  fillQueue();
  draw();
  focusCards();
}

function stepTab(step) {
  const shown = TABS.filter((tab) => !byId(`tab-${tab}`).hidden);
  openTab(shown[(shown.indexOf(currentTab()) + step + shown.length) % shown.length]);
}

function openFinding(finding) {
  openUnfiltered(finding.kind);
  moveTo(queue.findings.indexOf(finding));
}

function openUnfiltered(tab) {
  resetFilters();
  openTab(tab);
}

/** Go to the first flagged finding that is undecided. */
function startReviewing() {
  const first = flaggedFindings.find((finding) => !isDecided(finding)) ?? flaggedFindings[0];
  if (first) openFinding(first);
}

/** Open the findings that a number in one of the overview's tables counts. */
function openCounted({ kind, given, suggested = "" }) {
  resetFilters();
  filterField("class").value = given;
  filterField("suggested").value = suggested;
  filterField("runners-up").checked = false;
  openTab(kind);
}

function makeTabs() {
  const tabButton = (tab) => {
    const attributes = { id: `tab-${tab}`, click: () => openTab(tab) };
    return element("button", attributes, KIND_TITLES[tab] ?? "Overview", element("span", { class: "count" }));
  };
  byId("tabs").append(...TABS.map(tabButton));
}

/** How many of some findings are decided, as "3/20", or just "20" until one is. */
function tally(listed) {
  const decided = listed.filter(isDecided).length;
  return decided ? `${withCommas(decided)}/${withCommas(listed.length)}` : withCommas(listed.length);
}

function drawHeader() {
  const setCount = (tab, text) => (byId(`tab-${tab}`).lastElementChild.textContent = text);
  for (const kind of Object.keys(review.kinds)) {
    setCount(kind, tally(flaggedFindings.filter((finding) => finding.kind === kind)));
  }
  setCount("spot", tally(spotCheck));
  setCount("conflict", withCommas(outcome.conflicts.size));
  setCount("decided", withCommas(outcome.rowsByExample.size));
  byId("tab-spot").hidden = !spotCheck.length;
  byId("tab-conflict").hidden = !outcome.conflicts.size && currentTab() !== "conflict";
  byId("conflict-warning").hidden = !outcome.conflicts.size || currentTab() === "conflict";
  for (const tab of TABS) byId(`tab-${tab}`).setAttribute("aria-current", tab === currentTab());

  const decided = flaggedFindings.filter(isDecided).length;
  byId("progress").value = decided / (flaggedFindings.length || 1);
  byId("progress-text").textContent = `${withCommas(decided)} of ${counted(flaggedFindings.length, "finding")} decided`;
  byId("start").textContent = decided ? "Go on reviewing" : "Start reviewing";
  byId("start").hidden = !flaggedFindings.length;
  byId("undo").disabled = !undoSteps.length;
  byId("redo").disabled = !redoSteps.length;
  byId("download").disabled = !rows.size;
}

function draw() {
  drawHeader();
  drawQueue();
  drawDetail();
  drawActions();
  showDecisions();
  revealCurrentCard();
  storePlace();
}

function storePlace() {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, filterField(name).value]));
  const place = { tab: currentTab(), filters, runnersUp: filterField("runners-up").checked };
  try {
    localStorage.setItem(PLACE_KEY, JSON.stringify({ ...place, at: currentFinding() && findingKey(currentFinding()) }));
  } catch {
    // The banner tells of that.
  }
}

/** Open the tab and the finding at which this page was left, or else the overview. */
function restorePlace() {
  const place = storageIsReadable && JSON.parse(localStorage.getItem(PLACE_KEY));
  if (!place) return openTab("overview");
  for (const name of FILTERS) filterField(name).value = place.filters[name];
  filterField("runners-up").checked = place.runnersUp;
  openTab(place.tab);
  const position = queue.findings.findIndex((finding) => findingKey(finding) === place.at);
  if (position >= 0) moveTo(position);
}

function toggleGrid() {
  const isGrid = byId("workspace").classList.toggle("is-grid");
  byId("toggle-grid").setAttribute("aria-pressed", isGrid);
  revealCurrentCard();
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
}

function toggleTheme() {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = document.documentElement.dataset.theme ?? systemTheme;
  setTheme(theme === "dark" ? "light" : "dark");
}
