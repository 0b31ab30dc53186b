"""What the course hands out: texts, digits, and the two files of code with their solutions.

A line that starts with `# %%` begins a section, which is one cell of the notebook. The student's
copy has `raise NotImplementedError` in place of each block that follows a line `# Solution`.
"""
