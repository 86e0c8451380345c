"""One module for each command. It parses the options, calls a job and prints the result."""
