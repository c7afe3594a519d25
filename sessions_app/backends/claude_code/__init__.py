"""The back end that runs Claude Code (called "the program" here) as a subprocess."""
