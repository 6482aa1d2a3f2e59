"""The parts of `files.read`: each format gives a `Sheet`, which `rows`, `numbers` and `labels` clean."""
