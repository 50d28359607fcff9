# The thesis's own agent: two 4x4 Kohonen maps in place of the recruiting ones.
#   hsom tiger --config config/thesis_4x4.yaml
thesis:
  look_ahead: 2
  temperature: 1
  doubt: 0
  random_steps: 0
  frames:
    rows: 4
    columns: 4
    schedule: thesis
    width: 0.5
    rate: 0.5
    decay: 2
    run_length: 20000
    recruit_distance: null
  sequences:
    rows: 4
    columns: 4
    schedule: thesis
    width: 0.6
    rate: 0.5
    decay: 2
    run_length: 20000
    recruit_distance: null
    reuse_after: null
