project:
  type: website

format:
  html:
    theme: cosmo
    css: styles.css
    toc: true

website:
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - text: Home
        href: index.ipynb
      - measurements.ipynb
      - section: Studies
        contents: [studies/cifar10.ipynb, studies/fsdd.ipynb]
      - api.ipynb
      - section: Data
        contents: [data/load.ipynb, data/core.ipynb, data/named.ipynb, data/listing.ipynb, data/images.ipynb,
          data/audio.ipynb, data/arrays.ipynb, data/datasets.ipynb, data/tables.ipynb, data/ids.ipynb,
          data/files.ipynb, data/cache.ipynb, data/gallery.ipynb]
      - section: Scores
        contents: [scores/core.ipynb, scores/files.ipynb]
      - section: Curricula
        contents: [curriculum/pacing.ipynb, curriculum/ordering.ipynb, curriculum/sampler.ipynb,
          curriculum/alignment.ipynb]
      - section: Networks
        contents: [models/zoo.ipynb, models/small.ipynb, models/panns.ipynb, models/weights.ipynb, models/probes.ipynb]
      - section: Training
        contents: [training/recipe.ipynb, training/train.ipynb, training/run.ipynb, training/dynamics.ipynb,
          training/optim.ipynb, training/batches.ipynb, training/learner.ipynb, training/checkpoint.ipynb,
          training/dynamic.ipynb, training/engine.ipynb]
      - section: Scoring
        contents: [scoring/index.ipynb, scoring/statistical.ipynb, scoring/dynamics.ipynb, scoring/holdout.ipynb,
          scoring/teacher.ipynb, scoring/svm.ipynb, scoring/depth.ipynb, scoring/neighbours.ipynb,
          scoring/gradients.ipynb, scoring/methods.ipynb]
      - section: Analysis
        contents: [analysis/compare.ipynb, analysis/comparison.ipynb, analysis/agreement.ipynb, analysis/index.ipynb,
          analysis/trust.ipynb, analysis/performance.ipynb, analysis/fusion.ipynb, analysis/plots.ipynb]
      - section: Running studies
        contents: [study/study.ipynb, study/findings.ipynb, study/report.ipynb, study/store.ipynb, study/workers.ipynb,
          study/design.ipynb, study/options.ipynb, study/tasks.ipynb]
      - cli.ipynb
      - section: Helpers
        contents: [base/checks.ipynb, base/storage.ipynb, base/seeds.ipynb]

metadata-files: [nbdev.yml]
