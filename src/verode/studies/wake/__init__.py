"""The cylinder wake: its snapshots at every Reynolds number, and the paper's study at one."""
