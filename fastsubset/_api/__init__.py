"""The public functions: check the options, prepare the data, search, and wrap what was found."""
