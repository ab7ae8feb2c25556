"""The bundled transformer: its synthetic prior, features, network, decoding and training."""
