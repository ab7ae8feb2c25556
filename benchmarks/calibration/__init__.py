"""Whether the verdict holds on imperfect measurements of known systems."""
