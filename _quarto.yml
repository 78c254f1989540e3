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
          tutorials/4_your_own_score.ipynb, tutorials/5_label_errors.ipynb, tutorials/8_correct_a_folder.ipynb,
          tutorials/6_which_score.ipynb, tutorials/7_when_it_helps.ipynb]
      - section: Studies
        contents: [studies/cifar10.ipynb, studies/fsdd.ipynb, studies/statistical.ipynb, studies/dynamic.ipynb,
          studies/differences.ipynb]
      - measurements.ipynb
      - limits.ipynb
      - contributing.ipynb
      - api.ipynb
      - section: Data
        contents: [data/dataset.ipynb, data/split.ipynb, data/splitter.ipynb, data/groups.ipynb,
          data/group_division.ipynb, data/decisions.ipynb, data/corrections.ipynb, data/manifest_writer.ipynb,
          data/assembly.ipynb, data/arrays.ipynb, data/tables.ipynb, data/spellings.ipynb, data/ids.ipynb,
          data/cache.ipynb, data/read_errors.ipynb, data/gallery.ipynb]
      - section: Loading
        contents: [data/sources/load.ipynb, data/sources/named.ipynb, data/sources/folders.ipynb,
          data/sources/manifest.ipynb, data/sources/text_tables.ipynb, data/sources/npz.ipynb,
          data/sources/fastai_loaders.ipynb, data/sources/torch_datasets.ipynb, data/sources/grouping.ipynb,
          data/sources/folder_names.ipynb, data/sources/walking.ipynb, data/sources/archives.ipynb,
          data/sources/side_files.ipynb, data/sources/split_lists.ipynb, data/sources/table_folders.ipynb,
          data/sources/table_formats.ipynb, data/sources/json_tables.ipynb, data/sources/parquet.ipynb,
          data/sources/pixel_tables.ipynb, data/sources/label_columns.ipynb, data/sources/label_cells.ipynb,
          data/sources/file_search.ipynb, data/sources/decoding.ipynb, data/sources/advice.ipynb]
      - section: Modalities
        contents: [{auto: "data/modalities/*.ipynb"}]
      - section: Scores
        contents: [data/scores.ipynb, data/score_files.ipynb, data/score_reader.ipynb, data/score_columns.ipynb]
      - section: Features
        contents: [features/embedding.ipynb, features/feature_values.ipynb, features/image_encoders.ipynb,
          features/sound_encoders.ipynb, features/text_encoders.ipynb, features/encoders.ipynb, features/networks.ipynb,
          features/model_files.ipynb, features/encoding_loop.ipynb, features/feature_cache.ipynb,
          features/distinct_examples.ipynb, features/lanes.ipynb, features/shards.ipynb, features/heads.ipynb,
          features/nearest.ipynb, features/neighbours.ipynb, features/svm.ipynb]
      - section: Networks
        contents: [{auto: "models/*.ipynb"}]
      - section: Curricula
        contents: [curriculum/index.ipynb, curriculum/pacing.ipynb, curriculum/ordering.ipynb, curriculum/passes.ipynb,
          curriculum/sampler.ipynb, curriculum/dcl.ipynb, curriculum/alignment.ipynb, curriculum/online.ipynb,
          curriculum/superloss.ipynb, curriculum/self_paced.ipynb, curriculum/infobatch.ipynb,
          curriculum/resolution.ipynb, curriculum/loss_pools.ipynb, curriculum/protocol.ipynb,
          curriculum/uniform.ipynb, curriculum/orders.ipynb, curriculum/pacing_names.ipynb]
      - section: Training
        contents: [training/recipe.ipynb, training/train.ipynb, training/run.ipynb, training/dynamics.ipynb,
          training/optim.ipynb, training/precision.ipynb, training/checkpoint.ipynb, training/batches.ipynb,
          training/learner.ipynb, training/loop.ipynb, training/feedback.ipynb, training/metrics.ipynb,
          training/defaults.ipynb, training/members.ipynb, training/timing.ipynb, training/recipe_keys.ipynb, training/tensors.ipynb,
          training/lookahead.ipynb, training/weighting.ipynb, training/policy_state.ipynb,
          training/collation.ipynb, training/model_outputs.ipynb, training/engine.ipynb]
      - section: Scoring
        contents: [scoring/index.ipynb, {auto: "scoring/*.ipynb"}]
      - section: Your own loop
        contents: [adapters/record_callback.ipynb, adapters/curriculum_callback.ipynb, adapters/recorder.ipynb,
          adapters/own_loop.ipynb, adapters/own_learner.ipynb, adapters/own_history.ipynb]
      - section: Audit
        contents: [pages/audit.ipynb, cleaning/copy_evidence.ipynb, cleaning/odd_evidence.ipynb,
          cleaning/inspection.ipynb, cleaning/survey.ipynb, cleaning/copies.ipynb, cleaning/likeness.ipynb,
          cleaning/picture_likeness.ipynb, cleaning/odd_examples.ipynb, cleaning/odd_checks.ipynb,
          cleaning/odd_pictures.ipynb, cleaning/odd_sounds.ipynb, cleaning/odd_texts.ipynb,
          cleaning/odd_distances.ipynb, cleaning/finding_rows.ipynb, pages/review.ipynb, pages/review_findings.ipynb,
          pages/review_media.ipynb, pages/review_widget.ipynb]
      - section: Wrong labels and pruning
        contents: [cleaning/label_errors.ipynb, cleaning/evidence.ipynb, data/probabilities.ipynb,
          cleaning/judgement.ipynb, cleaning/feature_judge.ipynb, cleaning/lean_judge.ipynb,
          cleaning/trained_judge.ipynb, cleaning/flags.ipynb, cleaning/noise.ipynb, cleaning/summary.ipynb,
          cleaning/issue_tables.ipynb, cleaning/pruning.ipynb]
      - section: Analysis
        contents: [analysis/compare.ipynb, analysis/comparison.ipynb, analysis/intervals.ipynb, analysis/chance.ipynb,
          analysis/claims.ipynb, analysis/own_runs.ipynb, analysis/ledger.ipynb, analysis/outcomes.ipynb,
          analysis/arms.ipynb, analysis/tradeoff.ipynb, analysis/search.ipynb, analysis/agreement.ipynb,
          analysis/index.ipynb, analysis/trust.ipynb, analysis/performance.ipynb, analysis/fusion.ipynb,
          analysis/plots.ipynb, analysis/figures.ipynb, analysis/glyphs.ipynb]
      - section: Running studies
        contents: [study/study.ipynb, study/route.ipynb, study/findings.ipynb, study/store.ipynb,
          study/stored_split.ipynb, study/workers.ipynb, study/plan.ipynb, study/duration.ipynb, study/planted.ipynb,
          study/design.ipynb, study/arm_tasks.ipynb, study/grids.ipynb, study/options.ipynb, study/entries.ipynb,
          study/tasks.ipynb, study/result_tables.ipynb, study/outputs.ipynb, study/notices.ipynb, study/next_steps.ipynb,
          study/code_lines.ipynb, study/commands.ipynb, study/audit_commands.ipynb, study/command_inputs.ipynb]
      - section: The report
        contents: [pages/report.ipynb, pages/opening.ipynb, pages/results.ipynb, pages/captions.ipynb,
          pages/layout.ipynb]
      - cli.ipynb
      - section: Helpers
        contents: [base/checks.ipynb, base/storage.ipynb, base/output_files.ipynb, base/downloads.ipynb,
          base/seeds.ipynb, base/identity.ipynb, base/devices.ipynb, base/forecast.ipynb, base/moves.ipynb,
          base/effort.ipynb, base/reference.ipynb]

metadata-files: [nbdev.yml]
