site_name: spancast
strict: true
hooks: [scripts/site_pages.py]
validation:
  omitted_files: warn
  anchors: warn

theme:
  name: material
  font: false # so that the site asks for nothing over the network
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start: index.md
  - Guides: [guide-plant.md, guide-trader.md, guide-grid.md]
  - Reference:
      - reference.md
      - python.md
      - reading.md
      - weather.md
      - forecasting.md
      - faults.md
      - decisions.md
      - scores.md
      - operation.md
      - fleet.md
      - service.md
      - limits.md
      - glossary.md
  - Methods:
      - methods-generation.md
      - methods-load.md
      - load-network.md
      - methods-calibration.md
      - methods-wind-paper.md
      - methods-load-paper.md
      - rough-sets.md
  - Project: [figures.md, benchmarks.md, contributing.md, changelog.md]
