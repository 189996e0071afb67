"""Turn data as people hold it into checked arrays, or raise an error that says why not."""
