// How one example looks and sounds. Its `media` may have a `picture`, a `clip`, a `text` and a `note`.

const player = byId("player");
let playingExample = null;

/** Fill the bar under every picture of the clip that is playing. */
function showPlayback() {
  const playingKey = player.paused ? null : keyOf(playingExample);
  for (const box of document.querySelectorAll(".media[data-clip]")) {
    const isPlaying = box.dataset.clip === playingKey;
    box.classList.toggle("playing", isPlaying);
    box.style.setProperty("--played", isPlaying ? player.currentTime / player.duration || 0 : 0);
  }
}

/** Play an example's clip from its start, or stop it if it is playing. */
function togglePlayback(example) {
  const wasPlaying = example === playingExample && !player.paused;
  player.pause();
  if (wasPlaying || !example.media.clip) return;
  playingExample = example;
  player.src = example.media.clip;
  player.play().catch((error) => {
    if (error.name !== "AbortError") announce(`This clip cannot be played: ${error.message}`);
  });
}

for (const name of ["play", "pause", "ended", "timeupdate"]) player.addEventListener(name, showPlayback);

/** A text in pieces, with the words marked that `other` lacks. */
function withDifferences(text, other) {
  const wordsAndGaps = (whole) => whole.split(/([\p{L}\p{N}]+)/u);
  const shared = new Set(wordsAndGaps(other));
  return wordsAndGaps(text).map((piece) => (shared.has(piece) || !piece.trim() ? piece : element("mark", {}, piece)));
}

/** An example's picture, its text, or both. The text is compared with that of `twin`, if one is given. */
function mediaBox(example, twin) {
  const { picture, clip, text } = example.media;
  const box = element("span", { class: "media" });
  if (picture) box.append(element("img", { src: picture, alt: example.id, draggable: "false" }));
  if (text) {
    const pieces = twin?.media.text ? withDifferences(text, twin.media.text) : text;
    box.append(element("span", { class: "text", dir: "auto" }, pieces));
  }
  if (clip) box.dataset.clip = keyOf(example);
  if (!picture && text === undefined) {
    box.append(element("span", { class: "missing" }, "Left out to keep the page small"));
  }
  return box;
}

/** A label of what was decided. `showDecisions` keeps it up to date. */
const decisionBadge = (example) => element("span", { class: "badge", "data-example": keyOf(example) });

function showDecisions() {
  for (const badge of document.querySelectorAll(".badge[data-example]")) {
    const { tone, words } = fateOf(examplesByKey.get(badge.dataset.example));
    badge.textContent = words;
    badge.closest("figure").dataset.tone = tone;
  }
}

/** Where an example is from, and what else is known of it, such as its size. A file's name links to the whole file. */
function originOf(example) {
  const facts = [example.split, example.media.note].filter(Boolean).join(" · ");
  const name = element("bdi", {}, example.id);
  const link = example.file && element("a", { href: example.file, target: "_blank", title: "Open the whole file" }, name);
  return element("span", { class: "origin" }, link || name, ` · ${facts}`);
}

/** An example above its caption. A click plays it if it has sound, and otherwise calls `look`. */
function exampleFigure(example, caption, look, twin) {
  const hasSound = Boolean(example.media.clip);
  const title = `${hasSound ? "Listen to" : "Look closely at"} ${example.id}`;
  const click = () => (hasSound ? togglePlayback(example) : look(example));
  const button = element("button", { class: "look", title, click }, mediaBox(example, twin), decisionBadge(example));
  return element("figure", {}, button, element("figcaption", {}, caption));
}
