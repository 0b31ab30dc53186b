"""diagnose: watch a few steps of a training loop, and name its silent mistakes.

`watcher` and `forward_watcher` turn the calls that the loop makes into `events`, and `rehearsal`
lets them see inside a compiled step. `history` sorts the events out. Each function in `loop_checks`
and `model_checks` looks there for one mistake, and `diagnosis` prints what they find.
"""
