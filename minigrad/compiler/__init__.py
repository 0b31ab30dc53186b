"""Traces a function of Tensors, and runs it as fused machine code. Each pass has its files:

    reach, guards, effects     what the function can read, and whether that still holds
    capture                    runs it with tracing arrays inside its Tensors
    tracing, translate         write down what is done to those arrays, as a `program`
    fusion                     gathers the program's ops into loops
    lowering, layout           decide where each value lies in memory
    loops, products, tiles     write a `kernel` for each loop, in `llvm`'s assembly language
    machine, runtime           turn kernels into machine code, and run them on threads
    results, replay            the Python that stands in for the function from then on

Only the first two rows and the last know about Tensors. The rest knows arrays.
"""
