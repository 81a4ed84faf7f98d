website:
  sidebar:
    contents:
      - index.ipynb
      - text: "---"
      - {href: 00_data.ipynb, text: "1 · Data"}
      - {href: 01_model.ipynb, text: "2 · The model"}
      - {href: 02_train.ipynb, text: "3 · Training"}
      - {href: 03_beam.ipynb, text: "4 · Search"}
      - {href: 04_plots.ipynb, text: "5 · Plots"}
      - text: "---"
      - docs/tutorial.md
      - {href: Training.ipynb, text: The Training notebook}
      - {href: Test.ipynb, text: The Test notebook}
      - text: "---"
      - section: "Guides"
        contents:
          - docs/corpora.md
          - docs/chinese.md
          - docs/usage.md
          - docs/research.md
          - docs/wmt14.md
          - docs/gpus.md
          - docs/deployment.md
      - section: "Results"
        contents:
          - docs/results.md
          - Findings.ipynb
          - docs/speed-table.md
          - 07_speed.ipynb
      - section: "Look up"
        contents:
          - docs/reference.md
          - docs/paper.md
          - data/index.md
          - CONTRIBUTING.md
          - CHANGELOG.md
      - text: "---"
      - section: "Appendix: data"
        contents:
          - 00a_files.ipynb
          - 00b_tables.ipynb
          - 00c_config.ipynb
          - 00d_reading.ipynb
          - 00e_columns.ipynb
          - 00f_formats.ipynb
          - 00g_sources.ipynb
          - 00h_vocab.ipynb
          - 00i_sample.ipynb
          - 00j_datasets.ipynb
          - 00k_script.ipynb
          - 00l_cleaning.ipynb
          - 00m_corpus.ipynb
      - section: "Appendix: the model"
        contents:
          - 01a_counting.ipynb
          - 01b_weights.ipynb
          - 01c_steps.ipynb
      - section: "Appendix: speed"
        contents:
          - 00n_kernels.ipynb
          - 01d_instructions.ipynb
          - 01e_program.ipynb
          - 01f_gradient.ipynb
          - 01g_vectors.ipynb
          - 01h_products.ipynb
          - 01i_rows.ipynb
          - 01j_attending.ipynb
          - 01k_machine.ipynb
          - 01l_native.ipynb
          - 01m_compiled.ipynb
          - 01n_engine.ipynb
      - section: "Appendix: training"
        contents:
          - 02a_optim.ipynb
          - 02b_run.ipynb
          - 02c_ranks.ipynb
          - 02d_accumulate.ipynb
          - 02e_variation.ipynb
          - 02f_tensorboard.ipynb
          - 02g_progress.ipynb
          - 02h_loop.ipynb
      - section: "Appendix: translating"
        contents:
          - 03a_steering.ipynb
          - 03b_selection.ipynb
          - 03c_translate.ipynb
          - 03d_metrics.ipynb
          - 03e_likelihood.ipynb
          - 03f_validation.ipynb
          - 03g_comparison.ipynb
          - 04a_explorer.ipynb
      - section: "Appendix: the toolkit"
        contents:
          - 05_presets.ipynb
          - 05a_plans.ipynb
          - 05b_sizing.ipynb
          - 05c_prepare.ipynb
          - 05d_evaluation.ipynb
          - 05e_experiment.ipynb
          - 05f_demo.ipynb
          - 05g_export.ipynb
          - 05h_sharing.ipynb
          - 05i_sweep.ipynb
          - 06_arguments.ipynb
          - 06a_commands.ipynb
          - 06b_cli.ipynb
