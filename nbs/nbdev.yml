project:
  output-dir: _docs

website:
  title: "curriculum_sd"
  site-url: "/"
  description: "Sample difficulty and curriculum learning for labelled images, audio and text"
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
