site_name: vecinos
site_dir: build/site
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
not_in_nav: /examples/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]

extra_css: [site.css]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            extensions: ["docs/hooks.py:Docstrings"]
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: README.md
  - Start:
      - tutorial.md
      - python-tutorial.md
      - from-scikit-learn.md
      - first-run.md
      - Examples: examples.md
  - Predict:
      - learned.md
      - trust.md
      - rules.md
      - distances.md
      - identification.md
      - plots.md
  - Clean:
      - tables.md
      - cleaning.md
      - selection.md
  - Search:
      - folders.md
      - table-index.md
      - text-search.md
      - search.md
      - sparse.md
      - graphs.md
      - recommendation.md
  - Cluster:
      - clustering.md
  - Teach:
      - explore.md
      - worked-tables.md
      - The course in Spanish: examples/curso.md
  - Reference:
      - command-line.md
      - api.md
      - reference/vecinos.md
      - reference/vecinos.report.md
      - reference/vecinos.distributed.md
      - model-files.md
      - large-data.md
  - The project:
      - performance.md
      - exactness.md
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
