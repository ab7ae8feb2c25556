# Release 0.1.0 ran `verode sweep --no-track --out studies` here twice: once to the end, which wrote
# expected-trials.csv, and once interrupted in trial 4, which left studies/ (kept without its reports).
sweeps:
  oscillator:
    sampler: tpe
    trials: 7
    batch: 5
    space:
      equations: [["x' = 0.9*v\nv' = -x - 0.1*v"], ["x' = 0.1*x\nv' = 0.1*v"]]
      verifiers.tolerance: {low: 0.8, high: 1.2}
    settings: {proposers: [], rounds: 0}
    files: [fit.csv]
    validation: [validation.csv]
