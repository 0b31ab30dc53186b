"""Opening picture files, finding their ink, and framing a digit for a network. It needs no model.

Finding and reading the characters in that ink is the work of `reading`.
"""
