"""Autoencoders. Torch and Lightning load only to train one: a fitted one runs on NumPy."""

from verode.reduce.autoencoder.reduction import Autoencoder

__all__ = ["Autoencoder"]
