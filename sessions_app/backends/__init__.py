"""The back ends that answer a prompt, listed in `registry`, and the code that they share."""
