site_name: fastcritic
site_dir: build/site
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
validation:
  anchors: warn
  omitted_files: warn
theme: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [griffe_public_redundant_aliases]
            filters: ["!^_", "!^model_config$"]
            show_root_toc_entry: false
            show_source: false

nav:
  - index.md
  - tutorial.md
  - Learners:
      - fuzzy.md
      - hladp.md
      - ppo.md
  - Guides:
      - own-tasks.md
      - control-tasks.md
      - embedding.md
      - gymnasium.md
      - policies.md
      - improve.md
      - cities.md
      - signals.md
      - sumo.md
      - scenarios.md
      - tuning.md
      - studies.md
      - profiling.md
  - Reference:
      - usage.md
      - traffic.md
      - run-files.md
      - limits.md
      - kernels.md
      - api.md
      - api-kernels.md
      - architecture.md
  - Results:
      - results/index.md
      - results/speed.md
      - results/interfaces.md
      - results/run-costs.md
      - results/fuzzy.md
      - results/distil.md
      - results/hladp.md
      - results/own-tasks.md
      - results/control-tasks.md
      - results/improve.md
      - results/tuning.md
      - results/cities.md
      - results/sumo.md
      - results/fidelity.md
