"""Everything around a training loop: epochs, trials, the `--out` folder and the printed table."""
