// The tabs and the header, and `draw`, which brings the whole page up to date after any change.

const TABS = ["overview", ...Object.keys(KIND_TITLES)];
const flaggedFindings = findings.filter((finding) => finding.flagged);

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
  openTab(TABS[(TABS.indexOf(currentTab()) + step + TABS.length) % TABS.length]);
}

function openFinding(finding) {
  resetFilters();
  openTab(finding.kind);
  moveTo(queue.findings.indexOf(finding));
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
  setCount("decided", withCommas(decisions.size));
  for (const tab of TABS) byId(`tab-${tab}`).setAttribute("aria-current", tab === currentTab());

  const decided = flaggedFindings.filter(isDecided).length;
  byId("progress").value = decided / (flaggedFindings.length || 1);
  byId("progress-text").textContent = `${withCommas(decided)} of ${counted(flaggedFindings.length, "finding")} decided`;
  byId("start").textContent = decided ? "Go on reviewing" : "Start reviewing";
  byId("start").hidden = !flaggedFindings.length;
  byId("undo").disabled = !undoSteps.length;
  byId("redo").disabled = !redoSteps.length;
  byId("download").disabled = !decisions.size;
}

function draw() {
  drawHeader();
  drawQueue();
  drawDetail();
  drawActions();
  showDecisions();
  revealCurrentCard();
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
