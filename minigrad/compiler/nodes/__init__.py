"""Compiled code inside eager programs: fusible layers, loops, elementwise ops and updates.

A layer or a loop leaves one fused node in the graph. minigrad's own functions are known to depend
on their arguments alone, so they are traced without `capture`'s watcher.
"""
