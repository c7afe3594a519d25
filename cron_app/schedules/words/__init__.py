"""The patterns that recognise times in English, Chinese and figures."""
