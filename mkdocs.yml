site_name: Relax Explorer
site_description: See what Apache TVM's compiler does to a model, and find out why it is wrong or slow.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
hooks: [scripts/manual/hooks.py]

theme:
  name: material
  font: false # Otherwise it would fetch fonts from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: indigo }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: indigo }
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - glossary.md
  - Guides:
      - wrong-result.md
      - failed-import.md
      - optimizing.md
      - drift.md
      - writing-a-pass.md
      - I am teaching a class: course.md
  - Reference:
      - viewer.md
      - tracing.md
      - models.md
      - changes.md
      - lenses.md
      - kernels.md
      - running.md
      - simulator.md
      - faults.md
      - testing.md
      - app.md
      - api.md
      - reference.md
      - trace-format.md
      - changelog.md
  - Design:
      - design.md
      - performance.md
      - extending.md
      - contributing.md
