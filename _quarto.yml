project:
  type: website

format:
  html:
    theme: [cosmo, theme.scss]
    html-math-method: mathml
    css: styles.css
    toc: true
    code-overflow: wrap
    grid:
      body-width: 960px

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
      - section: Tutorials
        contents: [tutorials/1_your_folder.ipynb, tutorials/2_fastai.ipynb, tutorials/3_pytorch.ipynb,
          tutorials/4_your_own_score.ipynb, tutorials/5_label_errors.ipynb, tutorials/6_which_score.ipynb,
          tutorials/7_when_it_helps.ipynb]
      - section: Studies
        contents: [studies/cifar10.ipynb, studies/fsdd.ipynb, studies/statistical.ipynb, studies/dynamic.ipynb]
      - measurements.ipynb
      - limits.ipynb
      - contributing.ipynb
      - api.ipynb
      - section: Data
        contents: [data/sources/load.ipynb, data/dataset.ipynb, data/split.ipynb, data/sources/named.ipynb, data/sources/folders.ipynb, data/sources/manifest.ipynb,
          data/modalities/images.ipynb, data/sources/fastai_loaders.ipynb,
          data/modalities/audio.ipynb, data/arrays.ipynb, data/sources/torch_datasets.ipynb, data/tables.ipynb, data/ids.ipynb,
          data/sources/decoding.ipynb, data/cache.ipynb, data/gallery.ipynb]
      - section: Scores
        contents: [data/scores.ipynb, data/score_files.ipynb]
      - section: Curricula
        contents: [curriculum/pacing.ipynb, curriculum/ordering.ipynb, curriculum/sampler.ipynb,
          curriculum/alignment.ipynb]
      - section: Networks
        contents: [models/zoo.ipynb, models/small.ipynb, models/panns.ipynb, models/weights.ipynb, models/probes.ipynb]
      - section: Training
        contents: [training/recipe.ipynb, training/train.ipynb, training/run.ipynb, training/dynamics.ipynb,
          training/optim.ipynb, training/batches.ipynb, training/learner.ipynb, training/checkpoint.ipynb,
          training/loop.ipynb, training/precision.ipynb, curriculum/dcl.ipynb, adapters/curriculum_callback.ipynb,
          adapters/own_learner.ipynb, training/tensors.ipynb, training/engine.ipynb]
      - section: Scoring
        contents: [scoring/index.ipynb, scoring/recommended.ipynb, scoring/statistical.ipynb, scoring/learning.ipynb,
          scoring/formulas.ipynb, adapters/record_callback.ipynb, adapters/recorder.ipynb, scoring/holdout.ipynb,
          scoring/teacher.ipynb, features/svm.ipynb, scoring/depth.ipynb, features/neighbours.ipynb,
          scoring/gradients.ipynb, training/members.ipynb, scoring/inputs.ipynb, scoring/registry.ipynb]
      - section: Analysis
        contents: [analysis/compare.ipynb, analysis/comparison.ipynb, cleaning/label_errors.ipynb, cleaning/noise.ipynb,
          cleaning/pruning.ipynb, analysis/tradeoff.ipynb, analysis/search.ipynb, analysis/agreement.ipynb,
          analysis/index.ipynb,
          analysis/trust.ipynb, analysis/performance.ipynb, analysis/fusion.ipynb, analysis/plots.ipynb]
      - section: Running studies
        contents: [study/study.ipynb, study/findings.ipynb, pages/report.ipynb, study/store.ipynb, study/workers.ipynb,
          study/plan.ipynb, study/design.ipynb, study/options.ipynb, study/entries.ipynb, study/tasks.ipynb]
      - cli.ipynb
      - section: Helpers
        contents: [base/checks.ipynb, base/storage.ipynb, base/seeds.ipynb, base/lazy.ipynb]

metadata-files: [nbdev.yml]
