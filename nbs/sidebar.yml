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
      - {section: Since the paper, contents: modern/*.ipynb}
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
          - docs/text.md
          - docs/pretrained.md
          - docs/research.md
          - docs/ideas.md
          - docs/wmt14.md
          - docs/gpus.md
          - docs/deployment.md
      - section: "Results"
        contents:
          - docs/results.md
          - docs/speed-table.md
      - section: "Look up"
        contents:
          - docs/reference.md
          - docs/paper.md
          - data/index.md
          - CONTRIBUTING.md
          - CHANGELOG.md
      - text: "---"
      - {section: files/, contents: files/*.ipynb}
      - {section: config/, contents: config/*.ipynb}
      - {section: hardware/, contents: hardware/*.ipynb}
      - {section: sources/, contents: sources/*.ipynb}
      - {section: datasets/, contents: datasets/*.ipynb}
      - {section: corpus/, contents: corpus/*.ipynb}
      - {section: native/, contents: native/*.ipynb}
      - {section: cuda/, contents: cuda/*.ipynb}
      - {section: run/, contents: run/*.ipynb}
      - {section: pretrained/, contents: pretrained/*.ipynb}
      - {section: translate/, contents: translate/*.ipynb}
      - {section: evaluation/, contents: evaluation/*.ipynb}
      - {section: experiment/, contents: experiment/*.ipynb}
      - {section: cli/, contents: cli/*.ipynb}
      - {section: tools/, contents: tools/*.ipynb}
      - {section: studies/, contents: studies/*.ipynb}
