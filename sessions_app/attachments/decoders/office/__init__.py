"""Extracting the text of Word, Excel and PowerPoint files."""
