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
          tutorials/4_probabilities.ipynb, tutorials/5_curriculum.ipynb, tutorials/6_fastai.ipynb,
          tutorials/7_pytorch.ipynb, tutorials/8_your_own_score.ipynb]
      - section: Guides
        contents: [data/sources/load.ipynb, data/sources/folders.ipynb, data/sources/manifest.ipynb,
          data/sources/grouping.ipynb, pages/audit.ipynb, data/decisions.ipynb, cleaning/label_errors.ipynb,
          guides/which_score.ipynb, guides/when_it_helps.ipynb, curriculum/online.ipynb, cleaning/pruning.ipynb,
          study/study.ipynb, limits.ipynb]
      - section: Methods
        contents:
          - methods.ipynb
          - section: Scoring functions
            contents: [scoring/recommended.ipynb, scoring/frozen_features.ipynb, scoring/formulas.ipynb,
              scoring/dual_score.ipynb, scoring/depth.ipynb,
              scoring/gradients.ipynb, scoring/holdout.ipynb, scoring/teacher.ipynb, scoring/statistical.ipynb]
          - section: Curricula
            contents: [curriculum/pacing.ipynb, curriculum/ordering.ipynb, curriculum/dcl.ipynb,
              curriculum/alignment.ipynb, curriculum/superloss.ipynb, curriculum/self_paced.ipynb,
              curriculum/infobatch.ipynb, curriculum/resolution.ipynb]
          - section: Audit checks
            contents: [cleaning/noise.ipynb, cleaning/copies.ipynb, cleaning/picture_likeness.ipynb,
              cleaning/likeness.ipynb, cleaning/odd_checks.ipynb, cleaning/odd_pictures.ipynb,
              cleaning/odd_sounds.ipynb, cleaning/odd_texts.ipynb, cleaning/odd_distances.ipynb]
      - section: Reference
        contents: [reference/index.ipynb, reference/1_data.ipynb, reference/2_audit.ipynb, reference/3_training.ipynb,
          reference/4_scores.ipynb, reference/5_curricula.ipynb, reference/6_verdicts.ipynb, reference/7_own_loop.ipynb,
          reference/8_analyses.ipynb, reference/9_commands.ipynb]
      - section: The two papers
        contents: [studies/rampp.ipynb, studies/cifar10.ipynb, studies/fsdd.ipynb, studies/sadasivan.ipynb,
          studies/statistical.ipynb, studies/dynamic.ipynb, studies/differences.ipynb]
      - section: Evidence
        contents: [cleaning/evidence.ipynb, cleaning/copy_evidence.ipynb, cleaning/odd_evidence.ipynb,
          measurements.ipynb]
      - section: Inside the package
        contents:
          - contributing.ipynb
          - section: Data and score files
            contents: [data/dataset.ipynb, data/split.ipynb, data/splitter.ipynb, data/groups.ipynb,
              data/group_division.ipynb, data/corrections.ipynb, data/manifest_writer.ipynb, data/assembly.ipynb,
              data/arrays.ipynb, data/tables.ipynb, data/spellings.ipynb, data/ids.ipynb, data/cache.ipynb,
              data/read_errors.ipynb, data/gallery.ipynb, data/scores.ipynb, data/score_files.ipynb,
              data/score_reader.ipynb, data/score_columns.ipynb, data/probabilities.ipynb]
          - section: Sources
            contents: [data/sources/named.ipynb, data/sources/text_tables.ipynb, data/sources/npz.ipynb,
              data/sources/fastai_loaders.ipynb, data/sources/torch_datasets.ipynb, data/sources/folder_names.ipynb,
              data/sources/walking.ipynb, data/sources/archives.ipynb, data/sources/side_files.ipynb,
              data/sources/split_lists.ipynb, data/sources/table_folders.ipynb, data/sources/table_formats.ipynb,
              data/sources/json_tables.ipynb, data/sources/parquet.ipynb, data/sources/pixel_tables.ipynb,
              data/sources/label_columns.ipynb, data/sources/label_cells.ipynb, data/sources/file_search.ipynb,
              data/sources/decoding.ipynb, data/sources/advice.ipynb]
          - section: Images, sound and text
            contents: [{auto: "data/modalities/*.ipynb"}]
          - section: Pretrained features
            contents: [features/embedding.ipynb, features/feature_values.ipynb, features/image_encoders.ipynb,
              features/sound_encoders.ipynb, features/text_encoders.ipynb, features/encoders.ipynb,
              features/networks.ipynb, features/model_files.ipynb, features/encoding_loop.ipynb,
              features/feature_cache.ipynb, features/distinct_examples.ipynb, features/lanes.ipynb,
              features/shards.ipynb, features/heads.ipynb, features/nearest.ipynb, features/neighbours.ipynb,
              features/svm.ipynb]
          - section: Networks
            contents: [{auto: "models/*.ipynb"}]
          - section: Serving batches
            contents: [curriculum/index.ipynb, curriculum/passes.ipynb, curriculum/sampler.ipynb,
              curriculum/loss_pools.ipynb, curriculum/protocol.ipynb, curriculum/uniform.ipynb, curriculum/orders.ipynb,
              curriculum/pacing_names.ipynb]
          - section: The training path
            contents: [training/recipe.ipynb, training/train.ipynb, training/run.ipynb, training/dynamics.ipynb,
              training/optim.ipynb, training/precision.ipynb, training/checkpoint.ipynb, training/batches.ipynb,
              training/learner.ipynb, training/loop.ipynb, training/feedback.ipynb, training/metrics.ipynb,
              training/defaults.ipynb, training/members.ipynb, training/timing.ipynb, training/recipe_keys.ipynb,
              training/tensors.ipynb, training/lookahead.ipynb, training/weighting.ipynb, training/policy_state.ipynb,
              training/collation.ipynb, training/model_outputs.ipynb, training/engine.ipynb]
          - section: Behind the scores
            contents: [scoring/index.ipynb, scoring/learning.ipynb, scoring/panel.ipynb, scoring/registry.ipynb,
              scoring/inputs.ipynb, scoring/score_limits.ipynb, scoring/metering.ipynb]
          - section: Adapters
            contents: [adapters/record_callback.ipynb, adapters/curriculum_callback.ipynb, adapters/recorder.ipynb,
              adapters/own_loop.ipynb, adapters/own_learner.ipynb, adapters/own_history.ipynb]
          - section: Behind the audit
            contents: [cleaning/inspection.ipynb, cleaning/survey.ipynb, cleaning/odd_examples.ipynb,
              cleaning/finding_rows.ipynb, pages/review.ipynb, pages/review_findings.ipynb, pages/review_media.ipynb,
              pages/review_widget.ipynb, cleaning/judgement.ipynb, cleaning/feature_judge.ipynb,
              cleaning/lean_judge.ipynb, cleaning/trained_judge.ipynb, cleaning/flags.ipynb, cleaning/summary.ipynb,
              cleaning/issue_tables.ipynb]
          - section: Statistics and plots
            contents: [analysis/compare.ipynb, analysis/comparison.ipynb, analysis/intervals.ipynb,
              analysis/chance.ipynb, analysis/claims.ipynb, analysis/own_runs.ipynb, analysis/ledger.ipynb,
              analysis/outcomes.ipynb, analysis/arms.ipynb, analysis/tradeoff.ipynb, analysis/search.ipynb,
              analysis/agreement.ipynb, analysis/index.ipynb, analysis/trust.ipynb, analysis/performance.ipynb,
              analysis/fusion.ipynb, analysis/plots.ipynb, analysis/figures.ipynb, analysis/glyphs.ipynb]
          - section: Running a study
            contents: [study/route.ipynb, study/findings.ipynb, study/store.ipynb, study/stored_split.ipynb,
              study/workers.ipynb, study/plan.ipynb, study/duration.ipynb, study/planted.ipynb, study/design.ipynb,
              study/arm_tasks.ipynb, study/grids.ipynb, study/options.ipynb, study/entries.ipynb, study/tasks.ipynb,
              study/result_tables.ipynb, study/outputs.ipynb, study/notices.ipynb, study/next_steps.ipynb,
              study/code_lines.ipynb, study/commands.ipynb, study/audit_commands.ipynb, study/command_inputs.ipynb]
          - section: Building the report
            contents: [pages/report.ipynb, pages/opening.ipynb, pages/results.ipynb, pages/captions.ipynb,
              pages/layout.ipynb]
          - section: Building this site
            contents: [manual/site_pages.ipynb, manual/reference_pages.ipynb, manual/reference.ipynb,
              manual/flag_tables.ipynb]
          - section: Helpers
            contents: [base/checks.ipynb, base/storage.ipynb, base/output_files.ipynb, base/downloads.ipynb,
              base/seeds.ipynb, base/identity.ipynb, base/devices.ipynb, base/forecast.ipynb, base/moves.ipynb,
              base/effort.ipynb, cli.ipynb, api.ipynb]

metadata-files: [nbdev.yml]
