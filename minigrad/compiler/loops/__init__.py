"""Loops whose body is compiled once, whatever their length. These files know only arrays.

loop        one step, and which of its values are carried, sliced, stacked or summed
reversing   from a loop and the gradient of one step, the loop that runs backward
panels      weights are laid out once, the way that every step's product reads them
hoisting    what need not run step by step runs once, or for a block of steps (batching)
repeater    runs a loop on arrays (a team of drivers, whose tables `repeat.ll` works through)
rewinder    does that for a backward pass
running     runs either now, or from within another program
jobs        shares independent rows among threads, and rounds their number up
"""
