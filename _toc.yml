format: jb-book
root: index
parts:
  - caption: The CORF model
    chapters:
      - file: notebooks/corf_subunits
      - file: notebooks/corf_push_pull
      - file: notebooks/corf_neuron
      - file: notebooks/corf_contours
      - file: notebooks/corf_benchmark
  - caption: The two-tower network
    chapters:
      - file: notebooks/two_tower_architecture
      - file: notebooks/train
      - file: notebooks/two_tower_results
      - file: notebooks/two_tower_longer
      - file: notebooks/two_tower_scales
      - file: notebooks/two_tower_noise
  - caption: The population network
    chapters:
      - file: notebooks/population_task
      - file: notebooks/population_fits
      - file: notebooks/population_spread
      - file: notebooks/population_gains
      - file: notebooks/population_emergence
      - file: notebooks/population_lesions
      - file: notebooks/population_division
      - file: notebooks/population_behaviour
  - caption: Stability
    chapters:
      - file: notebooks/stability_activations
      - file: notebooks/stability_perturbations
      - file: notebooks/stability_spectra
      - file: notebooks/stability_manifolds
      - file: notebooks/stability_readings
      - file: notebooks/stability_design
      - file: notebooks/stability_probe
  - caption: A better front end
    chapters:
      - file: notebooks/fronts_trial
      - file: notebooks/fronts_ladder
      - file: notebooks/fronts_priors
      - file: notebooks/fronts_field
  - caption: In the end
    chapters:
      - file: synthesis
      - file: scoreboard
      - file: notebooks/performance
  - caption: Manual
    chapters:
      - file: manual/install
      - file: manual/training
      - file: manual/pictures
      - file: manual/runs
      - file: manual/fronts
      - file: manual/layer
      - file: manual/contours
      - file: manual/population
      - file: manual/probe
      - file: manual/sweeps
      - file: manual/records
      - file: manual/contributing
      - file: manual/api
      - file: status
      - file: bibliography
