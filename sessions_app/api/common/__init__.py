"""What the API's routes share: keys, bodies, lists, errors, repeats, waiting and the schema."""
