"""The command line. Its modules import the numerical packages only once a command runs."""

from verode.cli.app import main

__all__ = ["main"]
