project:
  type: website
  resources: [fonts/]

format:
  html:
    theme: [cosmo, theme.scss]
    html-math-method: mathml
    css: styles.css
    toc: true
    toc-depth: 2
    code-overflow: scroll
    grid:
      body-width: 960px
      sidebar-width: 240px
      margin-width: 170px

website:
  navbar:
    background: primary
    search: true
    left:
      - { text: Tutorials, href: tutorials/1_photos.ipynb }
      - { text: Methods, href: methods.ipynb }
      - { text: Reference, href: reference/index.ipynb }
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - text: Home
        href: index.ipynb
      - section: Tutorials
        contents: [tutorials/1_photos.ipynb, tutorials/2_sound.ipynb, tutorials/3_text.ipynb,
          tutorials/4_probabilities.ipynb, tutorials/9_spot_check.ipynb, tutorials/5_curriculum.ipynb, tutorials/6_fastai.ipynb,
          tutorials/7_pytorch.ipynb, tutorials/10_trainer.ipynb, tutorials/11_instructions.ipynb, tutorials/8_your_own_score.ipynb]
      - section: Guides
        contents: [loading/load.ipynb, loading/folders.ipynb, loading/manifest.ipynb, loading/grouping.ipynb,
          auditing/audit.ipynb, data/decisions.ipynb, loading/corrected.ipynb,
          auditing/labels.ipynb, guides/which_score.ipynb,
          guides/when_it_helps.ipynb, training/metrics.ipynb, training/photos.ipynb, training/exported.ipynb,
          analysis/pruning.ipynb, study/study.ipynb, limits.ipynb]
      - section: Methods
        contents:
          - methods.ipynb
          - section: Scoring functions
            contents: [scoring/recommended.ipynb, scoring/frozen_features.ipynb, scoring/formulas.ipynb,
              scoring/mean_loss.ipynb, scoring/network.ipynb, scoring/holdout.ipynb, scoring/teacher.ipynb, scoring/statistical.ipynb]
          - section: Curricula
            contents: [curriculum/pacing.ipynb, curriculum/ordering.ipynb, curriculum/dcl.ipynb,
              curriculum/online.ipynb]
          - section: Audit checks
            contents: [auditing/flags.ipynb, auditing/spot_check.ipynb,
              auditing/copies.ipynb, auditing/likeness.ipynb, auditing/odd.ipynb]
      - section: Reference
        contents: [reference/index.ipynb, reference/1_data.ipynb, reference/2_audit.ipynb, reference/3_training.ipynb,
          reference/4_scores.ipynb, reference/5_curricula.ipynb, reference/6_verdicts.ipynb, reference/7_own_loop.ipynb,
          reference/8_analyses.ipynb, reference/9_commands.ipynb]
      - section: The two papers
        contents: [studies/rampp.ipynb, studies/cifar10.ipynb, studies/fsdd.ipynb, studies/sadasivan.ipynb,
          studies/statistical.ipynb, studies/dynamic.ipynb, studies/differences.ipynb, studies/claims.ipynb]
      - section: Evidence
        contents: [auditing/evidence.ipynb, auditing/copy_evidence.ipynb, auditing/odd_evidence.ipynb,
          measurements.ipynb]
      - section: Inside the package
        contents:
          - contributing.ipynb
          - section: Data and score files
            contents: [data/dataset.ipynb, data/split.ipynb, data/splitter.ipynb, data/ids.ipynb, data/arrays.ipynb,
              data/other_libraries.ipynb, data/tables.ipynb, data/decoding.ipynb, data/gallery.ipynb,
              data/new_examples.ipynb, data/scores.ipynb, data/score_files.ipynb, data/probabilities.ipynb, data/corrections.ipynb]
          - section: Images, sound and text
            contents: [data/modalities/modality.ipynb, data/modalities/images.ipynb, data/modalities/audio.ipynb,
              data/modalities/text.ipynb, data/modalities/catalogue.ipynb]
          - section: Sources
            contents: [loading/named.ipynb, loading/listing.ipynb, loading/table_files.ipynb, loading/labels.ipynb,
              loading/example_tables.ipynb, loading/in_memory.ipynb, loading/flags.ipynb]
          - section: Networks and features
            contents: [models/classifiers.ipynb, models/zoo.ipynb, models/small.ipynb, models/libraries.ipynb, models/probes.ipynb,
              models/embedding.ipynb, models/features.ipynb, models/model_files.ipynb, models/encoders.ipynb,
              models/image_encoders.ipynb, models/sound_encoders.ipynb, models/text_encoders.ipynb,
              models/encoding.ipynb, models/precision.ipynb, models/heads.ipynb, models/neighbours.ipynb]
          - section: Serving batches
            contents: [curriculum/index.ipynb, curriculum/protocol.ipynb, curriculum/sampler.ipynb]
          - section: The training path
            contents: [training/recipe.ipynb, training/train.ipynb, training/batches.ipynb, training/learner.ipynb,
              training/optim.ipynb, training/loop.ipynb, training/dynamics.ipynb, training/run.ipynb,
              training/members.ipynb, training/timing.ipynb, training/tensors.ipynb, training/engine.ipynb]
          - section: Behind the scores
            contents: [scoring/index.ipynb, scoring/learning.ipynb, scoring/inputs.ipynb, scoring/registry.ipynb]
          - section: Integrations
            contents: [integrations/fastai_callbacks.ipynb, integrations/pytorch.ipynb, integrations/huggingface.ipynb]
          - section: Behind the audit
            contents: [auditing/judges.ipynb, auditing/findings.ipynb, auditing/review.ipynb]
          - section: Statistics and plots
            contents: [analysis/index.ipynb, analysis/compare.ipynb, analysis/comparison.ipynb,
              analysis/intervals.ipynb, analysis/search.ipynb, analysis/agreement.ipynb, analysis/performance.ipynb,
              analysis/plots.ipynb]
          - section: Running a study
            contents: [study/options.ipynb, study/inputs.ipynb, study/design.ipynb, study/tasks.ipynb,
              study/store.ipynb, study/findings.ipynb, study/report.ipynb, study/next_steps.ipynb]
          - section: Helpers
            contents: [base/checks.ipynb, base/notices.ipynb, base/storage.ipynb, base/outputs.ipynb,
              base/workers.ipynb, base/seeds.ipynb, base/identity.ipynb, base/devices.ipynb, base/effort.ipynb,
              migrations.ipynb, cli.ipynb, api.ipynb]

metadata-files: [nbdev.yml]
