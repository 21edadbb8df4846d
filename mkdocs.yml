site_name: dtree
site_description: Fast, exact decision trees, forests and boosting for Python
site_dir: build/site
use_directory_urls: false  # so that the site opens from a folder
strict: true

nav:
  - Home: index.md
  - Start:
      - choosing.md
      - from-scikit-learn.md
      - data.md
  - Fit:
      - estimators.md
      - pruning.md
      - boosting.md
      - autoboost.md
      - dask.md
  - Understand:
      - explaining.md
      - importance.md
      - derived.md
  - Deploy:
      - serving.md
      - export.md
      - format.md
  - Reference:
      - reference/trees.md
      - reference/forests.md
      - reference/boosting.md
      - reference/explaining.md
      - reference/model.md
      - reference/dask.md
      - reference/textbook.md
  - Project:
      - benchmarks.md
      - Running the benchmarks: running-benchmarks.md
      - architecture.md
      - platforms.md
      - contributing.md
      - changelog.md
not_in_nav: |
  benchmarks/*.md
  examples/*.md
  license.md
exclude_docs: |
  site/*.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
  absolute_links: warn
  unrecognized_links: warn

theme:
  name: material
  font: false
  icon:
    logo: material/file-tree
  palette:
    primary: white
    accent: blue
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [site/style.css]
extra:
  generator: false

hooks: [docs/site/pages.py]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warn_missing_types: false
            extensions: [docs/site/docstrings.py]
            filters: ["!^_", "!_$", "!^(estimator|get_metadata_routing)$"]  # fitted attributes have a table
            inherited_members: true
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            line_length: 100
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
