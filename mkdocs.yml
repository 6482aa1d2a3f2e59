site_name: jeffreys
site_description: Objective Bayes for Python
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_signature_annotations: false
            members_order: source
            docstring_options:
              warn_unknown_params: false
nav:
  - index.md
  - Tutorial: tutorial.md
  - results.md
  - Tests: [ttest.md, ranks.md, meta.md, paradox.md, correlation.md, binomial.md, multinomial.md, proportions.md, contingency.md, many-tests.md]
  - Linear models: [anova.md, regression.md, glm.md, formulas.md]
  - Any model: [models.md, model-jobs.md, model-data.md, default-priors.md, model-tests.md, catalogue.md]
  - Studies: [experiments.md, design.md, files.md, shaping.md, plots.md]
  - Reference: [calibration.md, matching.md, limits.md, performance.md, api.md]
