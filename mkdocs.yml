site_name: fmpde
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Overview: index.md
  - Solve:
      - First solve: first-solve.md
      - Solve a part: solve-a-part.md
      - Fit a model to measurements: fit-a-model.md
      - Solve in many dimensions: many-dimensions.md
      - Trusting an answer: trust.md
      - Gallery: gallery.md
  - Learn:
      - First surrogate: first-surrogate.md
      - Learn a time stepper: time-stepping.md
      - Learn from a design study: design-studies.md
      - Intervals: intervals.md
  - Check the paper:
      - The paper: paper.md
      - Our runs: paper-runs.md
  - Reference:
      - The problem language: problem-language.md
      - Shapes: shapes.md
      - Integrals and loads: integrals-and-loads.md
      - Modes: modes.md
      - Outputs: outputs.md
      - Sweeps: sweeps.md
      - Data layouts: data-layouts.md
      - Runs: runs.md
      - Your own model: own-model.md
      - API: api.md
  - How good it is:
      - Limits: limits.md
      - PINNacle: pinnacle.md
      - Figures for solving: figures.md
      - Figures for learning: learning-figures.md
      - Speed: speed.md
  - How it works:
      - Patches: patches.md
      - Networks and learning: method.md
      - Architecture: architecture.md
