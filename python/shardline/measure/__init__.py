"""Times a scenario's own ops with PyTorch: `python -m shardline.measure --help`."""
