"""Reading what users write: the building blocks of YAML shapes, and the rows of datasets."""
