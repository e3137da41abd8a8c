# `make docs` builds the manual into build/site, and `mkdocs serve` shows it.
site_name: pfnrt
site_dir: build/site
strict: true
use_directory_urls: false
hooks: [docs/reference/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, CHANGELOG.md, python]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the theme would fetch its fonts from another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [docs/reference/hooks.py:ParameterTables]
            docstring_style: null
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_source: false

# The paths start at the repository's root: see the hooks.
nav:
  - Home: README.md
  - Guide:
      - docs/get-started.md
      - docs/tables.md
      - docs/classify.md
      - docs/regression.md
      - docs/models.md
      - docs/moving.md
      - docs/evaluate.md
      - docs/compile.md
      - docs/serve.md
      - docs/c.md
      - docs/files.md
      - docs/speed.md
      - docs/automl.md
  - Reference:
      - docs/reference/python.md
      - docs/reference/commands.md
      - CHANGELOG.md
  - For maintainers:
      - docs/maintainers/architecture.md
      - docs/maintainers/engines.md
      - docs/maintainers/methods.md
      - docs/maintainers/formats.md
      - docs/maintainers/benchmarks.md
      - docs/maintainers/classifier.md
      - docs/maintainers/regressor.md
      - docs/maintainers/recommender.md
      - docs/maintainers/training.md
      - docs/maintainers/platforms.md
