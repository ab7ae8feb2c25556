"""verode and its peers side by side on a suite of known systems, under the ODEBench protocol."""
