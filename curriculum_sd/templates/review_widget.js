// The review page in a notebook, for anywidget. It stands in a frame, so its keys and styles never meet the notebook's.

/** JupyterLab's theme. Elsewhere there is none, and the page follows the system's. */
function notebookTheme() {
  return { true: "light", false: "dark" }[document.body.dataset.jpThemeLight];
}

function render({ model, el }) {
  const frame = document.createElement("iframe");
  frame.name = "curriculum-sd-review"; // tells the page that it is in a notebook
  frame.title = "Review of the audit's findings";
  frame.allow = "autoplay";
  frame.style = "width: 100%; height: clamp(520px, 78vh, 900px); border: 1px solid #8886; box-sizing: border-box";
  el.textContent = "The review opens as soon as the kernel is free.";

  const tellPage = (message) => frame.contentWindow?.postMessage(message, "*");

  function showPage(message, [page]) {
    if (frame.srcdoc) return; // it is the answer to another view of this widget
    frame.srcdoc = new TextDecoder().decode(page);
    el.replaceChildren(frame);
  }

  function hearPage(event) {
    if (event.source !== frame.contentWindow) return;
    if (event.data.ready) {
      tellPage({ theme: notebookTheme(), known: model.get("decisions") });
    } else {
      model.set("decisions", event.data.decisions);
      model.save_changes();
    }
  }

  const themeWatcher = new MutationObserver(() => tellPage({ theme: notebookTheme() }));
  themeWatcher.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  addEventListener("message", hearPage);
  model.on("msg:custom", showPage);
  model.send("page");

  return () => {
    themeWatcher.disconnect();
    removeEventListener("message", hearPage);
    model.off("msg:custom", showPage);
  };
}

export default { render };
