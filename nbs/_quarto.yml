project:
  type: website
  pre-render: python ../docs/tools/gather.py

format:
  html:
    theme: default
    css: styles.css
    toc: true
    include-in-header:
      text: '<link rel="icon" href="data:,">' # or a browser asks the host for one
    html-math-method: mathml # needs no script from elsewhere
    code-overflow: scroll
    grid:
      body-width: 960px

website:
  search: true
  page-navigation: true
  navbar:
    background: dark
    search: true
  sidebar:
    style: docked
    collapse-level: 1

metadata-files: [nbdev.yml, sidebar.yml]
