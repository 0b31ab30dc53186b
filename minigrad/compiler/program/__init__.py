"""A function of arrays as a flat program: tracing it, and gathering its ops into loops.

values        the program itself, and `views` of its values
tracing       arrays that record what is done to them, with `translate` and `subscripts`
symbols       Python numbers that may change between calls, under `guards`
sizes         symbolic sizes, which `shape_rules` carry through each op
splitting     cuts a program into a forward and a backward one
simplifying   rewrites a program to do less work, with `factoring`, `convolutions` and `winograd`
fusion        gathers the values into loops, and orders those
"""
