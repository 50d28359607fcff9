# An agent whose only input is a phase map's spike.
#   hsom tiger --stem 10 --config config/phase_agent.yaml
agent: phase
phase:
  map:
    method: merge  # Or three_maps.
    pace: 1
    merge:
      rate: 0.02
      width: 0.6
