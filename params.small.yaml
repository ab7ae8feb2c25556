# The small profile: merged over params.yaml, it lets tests/test_pipeline.py run every stage quickly.
vanderpol:
  data:
    mu: [1.5]
  construction: [noisy]
  windows:
    baseline: [4]
  settings:
    paper: {decoded: [4, 16], refine_iterations: 50}
    auto: {rounds: 1}
  sweep:
    space: {beam: [5], temperature: [0.1, 0.2]}

wake:
  case: {spacing: 0.0625}
  settings: {refine_iterations: 50}
  sweep:
    space: {rank: [4, 6], decoded: [2], beam: [5]}
  tolerances: [1.5]

reynolds:
  discovery: [250, 300, 350]
  withheld: [275, 500]
  modes: 24
  matrix: {latent: [3], architecture: [shallow], seed: [17]}
  networks:
    shallow: {hidden: [32], steps: 200}
  paper:
    beam: 3
    windows: 3
    decoded: 2
    refine_iterations: 20
    verifiers: {reference_runs: [0, 2]}
  joint:
    seeds: [17]
    controls: []
    network: {hidden: [32, 32], steps: 400}
    settings: {proposers: [], rounds: 0}

wake_auto:
  fixed:
    cases: [wake, decay]
  growth:
    case: {spacing: 0.1, duration: 70, snapshot_interval: 0.25}
    kicks: [-0.1]
