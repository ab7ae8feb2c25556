site_name: verode
site_dir: build/manual
use_directory_urls: false
hooks: [scripts/manual_hooks.py]
extra_css: [manual.css]

theme:
  name: readthedocs
  highlightjs: false # It would load from another host. Pygments highlights when the site is built.

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - tutorial.md
  - install.md
  - Using verode: [your-data.md, command-line.md, verdicts.md, knowledge.md, models.md, reports.md, fields.md, field-files.md]
  - How it works: [method.md, noise.md, verifiers.md, backbone.md, odeformer.md]
  - Experiments: [pipeline.md, sweeps.md, tracking.md]
  - Results: [results.md, vanderpol.md, wake.md, reynolds.md]
  - Developing: [extending.md, reference.md, architecture.md, benchmarks/README.md, benchmarks/timings.md, CHANGELOG.md]
