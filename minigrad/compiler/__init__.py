"""Traces a function of Tensors, and runs it as fused machine code. Each pass has a file:

    reach, guards, effects   what the function can read, and whether that still holds
    capture                  runs it once, with tracing arrays inside its Tensors
    tracing, translate       write down what is done to those arrays, as a `program`
    fusion                   gathers the program's ops into loops
    lowering                 lays out memory, and has `loops`, `products` and `sparse` write kernels
    machine, runtime         turn kernels into machine code, and run them on threads
    replay                   the Python that stands in for the function from then on

Only the first two rows and the last know about Tensors. The rest knows arrays.
"""
