"""Model fitting: the steps of a build between reading the dataset and sealing the snapshot."""
