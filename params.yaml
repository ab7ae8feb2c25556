# The parameters of the stages in dvc.yaml (docs/pipeline.md) and of `verode sweep` (docs/sweeps.md).
# Write exponents with a point and a sign, as in 1.0e-3: YAML reads 1e-3 as text.

# The settings of the discovery behind `make run`. Add odeformer to the proposers once it is fetched.
discovery:
  preset: auto
  proposers: [transformer, search]
  seed: 0

# `verode sweep` runs the first of these, or the one that --name gives.
sweeps:
  decoding:
    sampler: grid
    space:
      beam: [20, 50]
      temperature: [0.1, 0.2]
    settings: {proposers: [transformer]}
    files: [data/examples/pendulum.csv]
    validation: [data/examples/pendulum_validation.csv]
  wide:
    sampler: tpe
    trials: 24
    space:
      proposers: [[transformer], [search], [transformer, search]]
      beam: {low: 5, high: 80, log: true}
      temperature: {low: 0.05, high: 2.0, log: true}
      max_degree: [2, 3, 4]
    files: [data/examples/predator_prey.csv]

vanderpol:
  data:
    mu: [0.5, 1.5]
    end: 20
    samples: 301
    # Initial states are uniform on [-1, 1]^2. Noise is a share of each state's standard deviation.
    sets:
      clean: {seed: 1, count: 12}
      noisy: {seed: 1, count: 12, noise: 0.02}
      validation: {seed: 2, count: 8}
      test: {seed: 3, count: 8}
  # The sets that the study and the sweep discover from. The paper has only the clean one.
  construction: [clean, noisy]
  windows: {count: 24, samples: 151, baseline: [4, 16, 18]}
  settings:
    paper:
      preset: paper
      proposers: [transformer]
      seed: 0
      beam: 20
      temperature: 0.1
      decoded: [3, 4, 5, 11, 13, 16, 17, 18]
      shortlist: 10
      refine_iterations: 300
      verifiers:
        horizon: 60
        discard: 30
        step: 0.05
        start_runs: [0, 4, 8]
        reference_after: 8
        coordinates: [0]
        bound: 1.5
        time_scale: peaks
    auto:
      preset: auto
      seed: 0
  sweep:
    sampler: grid
    space:
      beam: [20, 50]
      temperature: [0.1, 0.2]

wake:
  # src/verode/flow runs the solver. Any other folder, such as data/viscousflow, holds ViscousFlow.jl's files.
  source: src/verode/flow
  case:
    spacing: 0.02
    x_range: [-1, 5]
    y_range: [-2, 2]
    incidence_degrees: 2
    duration: 100
    snapshot_interval: 0.1
    saved_after: 50
    kick: 0.5
  simulated: [150, 175, 200, 250, 275, 300, 350, 400, 425, 450, 500]
  # The fixed-Re study. `modes` is the most that the sweep may take as its rank.
  reynolds: 300
  split: {development: 250, validation: 100, test: 150}
  modes: 6
  settings:
    preset: paper
    proposers: [transformer]
    seed: 0
    temperature: 0.1
    windows: 24
    window_samples: 51
    shortlist: 10
    refine_iterations: 300
    verifiers: {horizon: 30, discard: 5, step: 0.1, bound: 3}
  sweep:
    sampler: grid
    space:
      rank: [4, 6]
      decoded: [8, 24]
      beam: [10, 20]
  tolerances: [0.75, 1.5]

# The wake across Reynolds numbers, through autoencoders (docs/reynolds.md).
reynolds:
  discovery: [150, 200, 250, 300, 350, 400, 450]
  withheld: [175, 275, 425, 500]
  figure_4: [275, 500]
  # The POD coefficients that a network trains on. null trains on raw fields, which is far slower.
  modes: 128
  matrix:
    latent: [3, 4]
    architecture: [shallow, deep]
    seed: [17, 29, 43]
  networks:
    shallow: {hidden: [256], steps: 3000, batch: 128, learning_rate: 0.01}
    deep: {hidden: [4096, 256], steps: 500, batch: 64, learning_rate: 0.01}
  # On the paper's terms: the fields of `also` enter this network's reconstruction loss, and nothing else.
  reference: {latent: 3, architecture: shallow, seed: 17, also: [500]}
  paper:
    preset: paper
    proposers: [transformer]
    seed: 0
    beam: 20
    temperature: 0.1
    windows: 7
    decoded: 7
    shortlist: 10
    refine_iterations: 300
    verifiers: {horizon: 30, discard: 5, step: 0.1, bound: 3, reference_runs: [0, 3, 6]}
  joint:
    seeds: [17, 29, 43]
    controls: [17]
    network: {rank: 2, hidden: [128, 128], steps: 2000}
    settings: {preset: auto}

wake_auto:
  settings: {preset: auto, seed: 0}
  fixed:
    cases: [wake, noisy_wake, two_tones, decay]
    noise: 0.1
  growth:
    case: {reynolds: 150, spacing: 0.04, duration: 100, saved_after: 0}
    # The surface spins briefly at these speeds. The run with `other_kick` is forecast from time `start`.
    kicks: [0.0, -0.1]
    other_kick: 0.02
    start: 14
