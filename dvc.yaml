# Every stage is one function under src/verode/studies. docs/pipeline.md describes them.
# A stage lists the source that it runs, except the modules that cannot change its results: tracking,
# type aliases, errors, input limits, and the reading of params.yaml and atomic writing of files.
stages:
  vanderpol_data:
    cmd: python -m verode.studies vanderpol.data.make
    deps:
      - src/verode/studies/examples.py
      - src/verode/studies/vanderpol/data.py
    params: [vanderpol.data]
    outs: [outputs/vanderpol/data]

  vanderpol_discover:
    cmd: python -m verode.studies vanderpol.discover.discover_equations
    deps:
      - outputs/vanderpol/data
      - src/verode/backbone
      - src/verode/candidates
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/discovery
      - src/verode/equations
      - src/verode/evidence.py
      - src/verode/model
      - src/verode/presets.py
      - src/verode/propose
      - src/verode/refine
      - src/verode/regression
      - src/verode/report
      - src/verode/results.py
      - src/verode/rollout
      - src/verode/search
      - src/verode/settings_group.py
      - src/verode/studies/scores.py
      - src/verode/studies/stages.py
      - src/verode/studies/vanderpol/data.py
      - src/verode/studies/vanderpol/discover.py
      - src/verode/terms
      - src/verode/verifiers
      - src/verode/threads.py
    params: [discovery, vanderpol.data.mu]
    outs: [outputs/vanderpol/discover]
    metrics:
      - metrics/vanderpol/discover.json: {cache: false}

  vanderpol_study:
    foreach: [paper, auto]
    do:
      cmd: python -m verode.studies vanderpol.study.compare_methods ${item}
      deps:
        - outputs/vanderpol/data
        - src/verode/backbone
        - src/verode/candidates
        - src/verode/compiled.py
        - src/verode/data
        - src/verode/discovery
        - src/verode/equations
        - src/verode/evidence.py
        - src/verode/model
        - src/verode/presets.py
        - src/verode/propose
        - src/verode/refine
        - src/verode/regression
        - src/verode/report
        - src/verode/results.py
        - src/verode/rollout
        - src/verode/search
        - src/verode/settings_group.py
        - src/verode/studies/scores.py
        - src/verode/studies/stages.py
        - src/verode/studies/vanderpol
        - src/verode/terms
        - src/verode/verifiers
        - src/verode/threads.py
      params:
        - vanderpol.data.mu
        - vanderpol.construction
        - vanderpol.windows
        - vanderpol.settings.${item}
      outs:
        - outputs/vanderpol/${item}
      metrics:
        - metrics/vanderpol/${item}.json: {cache: false}
      plots:
        - plots/vanderpol/${item}-errors.png: {cache: false}
        - plots/vanderpol/${item}-rollouts.png: {cache: false}

  vanderpol_sweep:
    cmd: python -m verode.studies vanderpol.sensitivity.sweep_settings paper
    deps:
      - outputs/vanderpol/data
      - src/verode/backbone
      - src/verode/candidates
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/discovery
      - src/verode/equations
      - src/verode/evidence.py
      - src/verode/model
      - src/verode/presets.py
      - src/verode/propose
      - src/verode/refine
      - src/verode/regression
      - src/verode/report
      - src/verode/results.py
      - src/verode/rollout
      - src/verode/search
      - src/verode/settings_group.py
      - src/verode/studies/scores.py
      - src/verode/studies/stages.py
      - src/verode/studies/sweep
      - src/verode/studies/vanderpol
      - src/verode/terms
      - src/verode/verifiers
      - src/verode/threads.py
    params:
      - vanderpol.data.mu
      - vanderpol.construction
      - vanderpol.windows
      - vanderpol.settings.paper
      - vanderpol.sweep
    outs: [outputs/vanderpol/sweeps]
    metrics:
      - metrics/vanderpol/sweeps.json: {cache: false}

  # The field file readers, which only ViscousFlow.jl's files pass through, are not listed: a change to
  # them would repeat every simulation. After one, rerun an import with `dvc repro --force`.
  wake_snapshots:
    foreach: ${wake.simulated}
    do:
      cmd: python -m verode.studies wake.snapshots.make_snapshots ${item}
      deps:
        - ${wake.source}
        - src/verode/compiled.py
        - src/verode/flow/case.py
        - src/verode/studies/stages.py
        - src/verode/studies/wake/snapshots.py
        - src/verode/studies/wake/storage.py
        - src/verode/studies/wake/viscousflow.py
      params: [wake.source, wake.case]
      outs:
        - outputs/wake/snapshots/re${item}.nc
      metrics:
        - metrics/wake/re${item}.json: {cache: false}

  wake_pod:
    cmd: python -m verode.studies wake.reduce.fit_pod
    deps:
      - outputs/wake/snapshots/re${wake.reynolds}.nc
      - src/verode/data
      - src/verode/equations
      - src/verode/reduce
      - src/verode/report/style.py
      - src/verode/studies/stages.py
      - src/verode/studies/wake/figures.py
      - src/verode/studies/wake/intervals.py
      - src/verode/studies/wake/reduce.py
      - src/verode/studies/wake/storage.py
      - src/verode/threads.py
    params: [wake.reynolds, wake.split, wake.modes]
    outs: [outputs/wake/pod]
    metrics:
      - metrics/wake/pod.json: {cache: false}
    plots:
      - plots/wake/spectrum.png: {cache: false}

  wake_selection:
    cmd: python -m verode.studies wake.selection.select_settings
    deps:
      - outputs/wake/snapshots/re${wake.reynolds}.nc
      - outputs/wake/pod
      - src/verode/backbone
      - src/verode/candidates
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/discovery
      - src/verode/equations
      - src/verode/evidence.py
      - src/verode/model
      - src/verode/presets.py
      - src/verode/propose
      - src/verode/reduce
      - src/verode/refine
      - src/verode/regression
      - src/verode/report
      - src/verode/results.py
      - src/verode/rollout
      - src/verode/search
      - src/verode/settings_group.py
      - src/verode/studies/scores.py
      - src/verode/studies/stages.py
      - src/verode/studies/sweep
      - src/verode/studies/wake
      - src/verode/terms
      - src/verode/verifiers
      - src/verode/threads.py
    params: [wake.reynolds, wake.split, wake.settings, wake.sweep, wake.tolerances]
    outs: [outputs/wake/selection]
    metrics:
      - metrics/wake/validation.json: {cache: false}

  wake_test:
    cmd: python -m verode.studies wake.final.evaluate_choice paper
    deps:
      - outputs/wake/snapshots/re${wake.reynolds}.nc
      - outputs/wake/pod
      - outputs/wake/selection/choice.json
      - src/verode/backbone
      - src/verode/candidates
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/discovery
      - src/verode/equations
      - src/verode/evidence.py
      - src/verode/fields
      - src/verode/model
      - src/verode/presets.py
      - src/verode/propose
      - src/verode/reduce
      - src/verode/refine
      - src/verode/regression
      - src/verode/report
      - src/verode/results.py
      - src/verode/rollout
      - src/verode/search
      - src/verode/settings_group.py
      - src/verode/studies/scores.py
      - src/verode/studies/stages.py
      - src/verode/studies/wake
      - src/verode/terms
      - src/verode/verifiers
      - src/verode/threads.py
    params: [wake.reynolds, wake.split, wake.settings]
    outs: [outputs/wake/paper]
    metrics:
      - metrics/wake/test.json: {cache: false}
    plots:
      - plots/wake/wake_average.png: {cache: false}
      - plots/wake/coordinates.png: {cache: false}
      - plots/wake/portraits.png: {cache: false}
      - plots/wake/fields.png: {cache: false}

  reynolds_basis:
    cmd: python -m verode.studies reynolds.data.project_runs
    deps:
      - outputs/wake/snapshots
      - src/verode/data
      - src/verode/reduce
      - src/verode/studies/reynolds/data.py
      - src/verode/studies/wake/storage.py
      - src/verode/threads.py
    params: [reynolds.discovery, reynolds.modes]
    outs: [outputs/reynolds/basis]

  reynolds_autoencoder:
    matrix:
      latent: ${reynolds.matrix.latent}
      architecture: ${reynolds.matrix.architecture}
      seed: ${reynolds.matrix.seed}
    cmd: python -m verode.studies reynolds.networks.train_network ${item.latent} ${item.architecture} ${item.seed}
    deps:
      - outputs/reynolds/basis
      - src/verode/data/trajectories.py
      - src/verode/lightning_runs.py
      - src/verode/reduce/autoencoder
      - src/verode/reduce/base.py
      - src/verode/reduce/latent_quality.py
      - src/verode/reduce/pod.py
      - src/verode/reduce/registry.py
      - src/verode/reduce/serialization.py
      - src/verode/regression
      - src/verode/studies/reynolds/data.py
      - src/verode/studies/reynolds/networks.py
      - src/verode/studies/stages.py
      - src/verode/threads.py
    params:
      - reynolds.discovery
      - reynolds.modes
      - reynolds.networks.${item.architecture}
    outs:
      - outputs/reynolds/autoencoders/${item.latent}-${item.architecture}-${item.seed}

  reynolds_reference:
    cmd: python -m verode.studies reynolds.networks.train_reference
    deps:
      - outputs/wake/snapshots
      - src/verode/data/array_values.py
      - src/verode/data/field_files
      - src/verode/data/fields.py
      - src/verode/data/named_axes.py
      - src/verode/data/time_axis.py
      - src/verode/data/trajectories.py
      - src/verode/data/units.py
      - src/verode/lightning_runs.py
      - src/verode/reduce/autoencoder
      - src/verode/reduce/base.py
      - src/verode/reduce/blocks.py
      - src/verode/reduce/latent_quality.py
      - src/verode/reduce/pod.py
      - src/verode/reduce/registry.py
      - src/verode/reduce/serialization.py
      - src/verode/reduce/svd.py
      - src/verode/regression
      - src/verode/studies/reynolds/data.py
      - src/verode/studies/reynolds/networks.py
      - src/verode/studies/stages.py
      - src/verode/studies/wake/storage.py
      - src/verode/threads.py
    params:
      - reynolds.discovery
      - reynolds.modes
      - reynolds.networks.${reynolds.reference.architecture}
      - reynolds.reference
    outs: [outputs/reynolds/autoencoders/reference]

  reynolds_representation:
    cmd: python -m verode.studies reynolds.representation.compare_encodings paper
    deps:
      - outputs/reynolds/autoencoders
      - src/verode/backbone
      - src/verode/candidates
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/discovery
      - src/verode/equations
      - src/verode/evidence.py
      - src/verode/model
      - src/verode/presets.py
      - src/verode/propose
      - src/verode/refine
      - src/verode/regression
      - src/verode/report
      - src/verode/results.py
      - src/verode/rollout
      - src/verode/search
      - src/verode/settings_group.py
      - src/verode/studies/reynolds
      - src/verode/studies/stages.py
      - src/verode/terms
      - src/verode/verifiers
      - src/verode/threads.py
    params: [reynolds.matrix, reynolds.paper]
    outs: [outputs/reynolds/discoveries]
    metrics:
      - metrics/reynolds/representation.json: {cache: false}
    plots:
      - plots/reynolds/representation.png: {cache: false}

  reynolds_paper:
    cmd: python -m verode.studies reynolds.evaluation.evaluate_forecasts
    deps:
      - outputs/wake/snapshots
      - outputs/reynolds/autoencoders
      - outputs/reynolds/discoveries
      - metrics/reynolds/representation.json
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/equations
      - src/verode/model
      - src/verode/reduce
      - src/verode/regression
      - src/verode/report/style.py
      - src/verode/rollout
      - src/verode/studies/reynolds
      - src/verode/studies/scores.py
      - src/verode/studies/stages.py
      - src/verode/studies/wake/figures.py
      - src/verode/studies/wake/storage.py
      - src/verode/threads.py
    params: [reynolds.discovery, reynolds.withheld, reynolds.figure_4]
    outs: [outputs/reynolds/plots]
    metrics:
      - metrics/reynolds/paper.json: {cache: false}
    plots:
      - plots/reynolds/paper_terms-average.png: {cache: false}
      - plots/reynolds/paper_terms-fields.png: {cache: false}
      - plots/reynolds/paper_terms-latent.png: {cache: false}

  reynolds_joint:
    cmd: python -m verode.studies reynolds.joint.train_and_evaluate
    deps:
      - outputs/wake/snapshots
      - outputs/reynolds/basis
      - src/verode/backbone
      - src/verode/candidates
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/discovery
      - src/verode/equations
      - src/verode/evidence.py
      - src/verode/fields
      - src/verode/lightning_runs.py
      - src/verode/model
      - src/verode/presets.py
      - src/verode/propose
      - src/verode/reduce
      - src/verode/refine
      - src/verode/regression
      - src/verode/report
      - src/verode/results.py
      - src/verode/rollout
      - src/verode/search
      - src/verode/settings_group.py
      - src/verode/studies/reynolds
      - src/verode/studies/scores.py
      - src/verode/studies/stages.py
      - src/verode/studies/wake/figures.py
      - src/verode/studies/wake/storage.py
      - src/verode/terms
      - src/verode/verifiers
      - src/verode/threads.py
    params: [reynolds.discovery, reynolds.withheld, reynolds.modes, reynolds.joint]
    outs: [outputs/reynolds/joint]
    metrics:
      - metrics/reynolds/joint.json: {cache: false}
    plots:
      - plots/reynolds/joint-average.png: {cache: false}
      - plots/reynolds/joint-fields.png: {cache: false}
      - plots/reynolds/joint-latent.png: {cache: false}

  wake_auto_fixed:
    cmd: python -m verode.studies field_discovery.fixed.evaluate_cases
    deps:
      - outputs/wake/snapshots/re${wake.reynolds}.nc
      - src/verode/backbone
      - src/verode/candidates
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/discovery
      - src/verode/equations
      - src/verode/evidence.py
      - src/verode/fields
      - src/verode/model
      - src/verode/presets.py
      - src/verode/propose
      - src/verode/reduce
      - src/verode/refine
      - src/verode/regression
      - src/verode/report
      - src/verode/results.py
      - src/verode/rollout
      - src/verode/search
      - src/verode/settings_group.py
      - src/verode/studies/field_discovery
      - src/verode/studies/stages.py
      - src/verode/studies/wake/storage.py
      - src/verode/terms
      - src/verode/verifiers
      - src/verode/threads.py
    params: [wake.reynolds, wake.split, wake_auto.settings, wake_auto.fixed]
    outs: [outputs/wake_auto/fixed]
    metrics:
      - metrics/wake_auto/fixed.json: {cache: false}
    plots:
      - plots/wake_auto/fixed.png: {cache: false}

  wake_auto_growth:
    cmd: python -m verode.studies field_discovery.growth.evaluate_transient
    deps:
      - src/verode/backbone
      - src/verode/candidates
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/discovery
      - src/verode/equations
      - src/verode/evidence.py
      - src/verode/fields
      - src/verode/flow
      - src/verode/model
      - src/verode/presets.py
      - src/verode/propose
      - src/verode/reduce
      - src/verode/refine
      - src/verode/regression
      - src/verode/report
      - src/verode/results.py
      - src/verode/rollout
      - src/verode/search
      - src/verode/settings_group.py
      - src/verode/studies/field_discovery
      - src/verode/studies/stages.py
      - src/verode/terms
      - src/verode/verifiers
      - src/verode/threads.py
    params: [wake_auto.settings, wake_auto.growth]
    outs: [outputs/wake_auto/growth]
    metrics:
      - metrics/wake_auto/growth.json: {cache: false}
    plots:
      - plots/wake_auto/growth.png: {cache: false}

  wake_auto_across:
    cmd: python -m verode.studies field_discovery.across.evaluate_withheld
    deps:
      - outputs/wake/snapshots
      - src/verode/backbone
      - src/verode/candidates
      - src/verode/compiled.py
      - src/verode/data
      - src/verode/discovery
      - src/verode/equations
      - src/verode/evidence.py
      - src/verode/fields
      - src/verode/model
      - src/verode/presets.py
      - src/verode/propose
      - src/verode/reduce
      - src/verode/refine
      - src/verode/regression
      - src/verode/report
      - src/verode/results.py
      - src/verode/rollout
      - src/verode/search
      - src/verode/settings_group.py
      - src/verode/studies/field_discovery
      - src/verode/studies/stages.py
      - src/verode/studies/wake/storage.py
      - src/verode/terms
      - src/verode/verifiers
      - src/verode/threads.py
    params: [reynolds.discovery, reynolds.withheld, wake_auto.settings]
    outs: [outputs/wake_auto/across]
    metrics:
      - metrics/wake_auto/across.json: {cache: false}
    plots:
      - plots/wake_auto/across.png: {cache: false}
