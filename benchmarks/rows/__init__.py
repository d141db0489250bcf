"""One module for each benchmark. Each has `measure(options) -> Result`."""
