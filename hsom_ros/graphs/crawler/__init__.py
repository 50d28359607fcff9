"""The crawler: joints, an encoder, the layers, a policy and a decoder, in a closed loop."""
