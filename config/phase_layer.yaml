# Adds a phase map as the last layer. Its cell is layer_5 in results.csv, or /hsom/layer_5/spikes.
#   hsom replay arm.bag --config config/phase_layer.yaml
#   hsom attach /joint_states --config config/phase_layer.yaml
model:
  phase:
    method: merge  # Or three_maps.
    channels: []   # All of them. For one joint, something like [waist*position].
