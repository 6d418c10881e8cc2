"""The command line, runners, importers and examples."""
