// Which key and which button does what. This is the last script: it starts the page.

const KEYS_ANYWHERE = {
  u: undo,
  "Shift+u": redo,
  s: () => byId("download").click(),
  "[": () => stepTab(-1),
  "]": () => stepTab(1),
  "?": () => byId("help").showModal(),
};
const KEYS_IN_OVERVIEW = { Enter: startReviewing };
const KEYS_IN_QUEUE = {
  a: accept,
  k: keep,
  d: drop,
  r: relabel,
  t: unsure,
  c: clearDecisions,
  n: nextUndecided,
  g: toggleGrid,
  x: () => toggleSelected(currentFinding()),
  "Shift+x": () => select(findingsOnPage()),
  Escape: selectNone,
  " ": lookOrListen,
  Enter: () => lookClosely(currentFinding().subject),
  "/": () => filterField("text").focus(),
  ArrowLeft: () => moveTo(queue.position - 1),
  ArrowRight: () => moveTo(queue.position + 1),
  ArrowUp: () => moveTo(queue.position - cardsInRow()),
  ArrowDown: () => moveTo(queue.position + cardsInRow()),
  PageUp: () => turnToPage(currentPage() - 1),
  PageDown: () => turnToPage(currentPage() + 1),
  Home: () => moveTo(0),
  End: () => moveTo(Infinity),
};
for (let digit = 1; digit <= 9; digit++) KEYS_IN_QUEUE[digit] = () => chooseNumber(digit - 1);
const KEYS_IN_VIEWER = {
  k: () => decideExample(toJudge(currentFinding(), viewedExample(), "keep")),
  d: () => decideExample(toAnswer(viewedExample(), "label", "drop")),
  r: () => relabelExample(viewedExample()),
  u: () => undoStep(),
  " ": () => byId("viewer").querySelector(".look").click(),
  ArrowLeft: () => stepViewer(-1),
  ArrowRight: () => stepViewer(1),
};

function activeKeys() {
  if (byId("picker").open || byId("help").open) return {};
  if (byId("viewer").open) return KEYS_IN_VIEWER;
  if (currentTab() === "overview") return { ...KEYS_ANYWHERE, ...KEYS_IN_OVERVIEW };
  return queue.findings.length ? { ...KEYS_ANYWHERE, ...KEYS_IN_QUEUE } : KEYS_ANYWHERE;
}

/** A key's name in the tables above. Ctrl+Z undoes, and the browser keeps all its other shortcuts. */
function keyName(event) {
  const isLetter = /^[a-z]$/i.test(event.key);
  let name = isLetter ? event.key.toLowerCase() : event.key;
  const isAltGr = event.ctrlKey && event.altKey; // which some layouts need for a bracket
  if (isLetter && event.altKey) return null;
  if (!isAltGr && (event.ctrlKey || event.metaKey)) {
    if (name !== "z") return null;
    name = "u";
  }
  if (event.altKey && name.startsWith("Arrow")) return null;
  return isLetter && event.shiftKey ? `Shift+${name}` : name;
}

/** Whether the focused control needs this key itself. */
function belongsToControl(event) {
  if (event.target.matches("select, input:not([type=checkbox])")) return true;
  return event.target.matches("button, input") && [" ", "Enter"].includes(event.key);
}

let usesPointer = false;

addEventListener("pointerdown", () => (usesPointer = true));
addEventListener("keydown", (event) => {
  usesPointer = false;
  if (event.defaultPrevented) return;
  const leavesField = event.target.matches("#workspace input") && ["Enter", "Escape"].includes(event.key);
  if (leavesField) return focusCards();
  const action = activeKeys()[keyName(event)];
  if (!action || belongsToControl(event)) return;
  event.preventDefault();
  const isMovement = /^(Arrow|Page)/.test(event.key);
  if (isMovement || !event.repeat) action(); // a key that is held down decides once
});

/** After a click the keys work on the queue again. Otherwise Space would press the same button once more. */
function returnFocus() {
  if (!usesPointer || byId("picker").open || byId("help").open) return;
  if (byId("viewer").open) byId("viewer").focus();
  else focusCards();
}

const BUTTONS = {
  start: startReviewing,
  undo,
  redo,
  accept,
  keep,
  drop,
  relabel,
  unsure,
  "start-spot-check": () => openUnfiltered("spot"),
  "show-conflicts": () => openUnfiltered("conflict"),
  clear: clearDecisions,
  download: downloadDecisions,
  load: () => byId("load-file").click(),
  theme: toggleTheme,
  previous: KEYS_IN_QUEUE.ArrowLeft,
  next: KEYS_IN_QUEUE.ArrowRight,
  "previous-page": KEYS_IN_QUEUE.PageUp,
  "next-page": KEYS_IN_QUEUE.PageDown,
  "select-page": () => select(findingsOnPage()),
  "select-all": () => select(queue.findings),
  "select-none": selectNone,
  "toggle-grid": toggleGrid,
  "show-help": KEYS_ANYWHERE["?"],
  "dismiss-error": () => (byId("load-error").hidden = true),
  "viewer-previous": KEYS_IN_VIEWER.ArrowLeft,
  "viewer-next": KEYS_IN_VIEWER.ArrowRight,
  "viewer-keep": KEYS_IN_VIEWER.k,
  "viewer-drop": KEYS_IN_VIEWER.d,
  "viewer-relabel": KEYS_IN_VIEWER.r,
};
for (const [id, action] of Object.entries(BUTTONS)) byId(id)?.addEventListener("click", () => action());

/** The second click of a double click would decide on the next finding, unseen. */
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest(".choices, #detail button, #viewer .bar :is(.keep, .drop, .relabel), #picker-options")) {
    event.stopPropagation();
  }
}
addEventListener("click", ignoreSecondClick, { capture: true });
for (const button of document.querySelectorAll("#overview [data-kind]")) {
  button.addEventListener("click", () => openCounted(button.dataset));
}
for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", returnFocus);
addEventListener("click", (event) => event.target.closest("button") && returnFocus());

byId("filters").addEventListener("input", (event) => {
  if (event.target !== byId("autoplay")) fillQueue();
  draw();
  if (event.target !== filterField("text")) returnFocus();
});
byId("page-number").addEventListener("change", (event) => turnToPage(Math.round(event.target.value) - 1));
byId("load-file").addEventListener("change", async (event) => {
  for (const file of [...event.target.files]) await loadDecisions(file);
  event.target.value = ""; // so that the same file can be chosen again
  if (["decided", "conflict"].includes(currentTab())) openTab(currentTab());
});

/** In a notebook the page stands in a frame of review_widget.js, which passes the decisions on to Python. */
function joinNotebook() {
  document.body.classList.add("in-notebook");
  const sendDecisions = () => parent.postMessage({ decisions: allDecisions() }, "*");
  addEventListener("message", (event) => {
    if (event.source !== parent) return;
    const { theme, known } = event.data;
    if (theme) setTheme(theme);
    if (known) adoptDecisions(known);
    if (!decisionListeners.includes(sendDecisions)) decisionListeners.push(sendDecisions);
    sendDecisions();
  });
  parent.postMessage({ ready: true }, "*");
}

makeTabs();
fillFilters();
restoreDecisions();
adoptDecisions(review.decisions);
decisionListeners.push(draw);
restorePlace();
if (window.name === "curriculum-sd-review") joinNotebook();
