"""The wake across Reynolds numbers, through autoencoders: the paper's section 5.3, and joint learning."""
