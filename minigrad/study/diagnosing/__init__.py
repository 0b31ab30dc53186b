"""diagnose: watch a few steps of a training loop, and name its silent mistakes.

watcher     turns the calls that the loop makes into `events`
rehearsal   lets it see inside a compiled step
history     answers questions about the events
loop_checks, model_checks   each look there for one mistake
diagnosis   runs them all, and prints what they find
"""
