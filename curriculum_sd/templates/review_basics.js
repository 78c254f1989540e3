// The page's data, and the helpers that every other script uses.
// The scripts are joined into one module, in the order of SCRIPTS in nbs/auditing/review.ipynb, so they share their names.

const byId = (id) => document.getElementById(id);

// An example has `split`, `id`, `label` (a position in `classes`), `check` and `preference`, and is stored once.
// A finding has `kind`, `flagged`, `reason`, `suggested`, and as examples its `subject`, `members` and `neighbours`.
const review = JSON.parse(byId("review-data").textContent);
const { classes, examples, findings } = review;

/** The text by which an example, or a decision about it, is looked up. */
const keyOf = ({ split, id }) => `${split}:${id}`;
const examplesByKey = new Map(examples.map((example) => [keyOf(example), example]));
const examplesAt = (numbers) => numbers.map((number) => examples[number]);

JSON.parse(byId("review-media").textContent).forEach((media, number) => {
  examples[number].media = media;
  examples[number].findings = [];
});
byId("review-media").remove(); // frees a second copy of every picture

for (const finding of findings) {
  finding.subject = examples[finding.subject];
  finding.members = examplesAt(finding.members);
  finding.neighbours = examplesAt(finding.neighbours);
  finding.members.forEach((example) => example.findings.push(finding));
}

/** Make an element. Strings among the children become text and never markup, so a user's names are safe in them. */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** Some items in lists, by a key that each has. */
function grouped(items, keyFor) {
  const groups = new Map();
  for (const item of items) {
    const key = keyFor(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** A short name for a text (the FNV-1a hash). */
function hashOf(text) {
  let hash = 0n;
  for (const character of text) hash = BigInt.asUintN(64, (hash ^ BigInt(character.charCodeAt(0))) * 1099511628211n);
  return hash.toString(16);
}

const withCommas = (number) => number.toLocaleString("en");
const counted = (number, one, many = `${one}s`) => `${withCommas(number)} ${number === 1 ? one : many}`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

let statusTimer;

/** Say what just happened, on the screen and to a screen reader. */
function announce(message) {
  const status = byId("status");
  status.textContent = message;
  status.classList.add("visible");
  clearTimeout(statusTimer);
  statusTimer = setTimeout(() => status.classList.remove("visible"), 2000 + 40 * message.length);
}
