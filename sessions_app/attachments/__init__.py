"""Files and quotes that come with messages: limits, decoding, and how the model is shown them."""
