"""The cell array as a circuit (Ristori, section 9): every cell compares a broadcast hit with its limits, all at once.

region        which of a model's cells to build
shape         the widths and the depth that they need, and the ports
image         their limits as a memory image
logic         a cell and a block's controller, in Amaranth
verilog       those two as Verilog, and the `templates` that wire them into blocks and an array
vectors       events as the circuit's input, and the output that the reference vote implies
verification  running those, in Verilator (`verilated`) or, as a `spot_check`, in Amaranth (`builtin`)
synthesis     Yosys's count of resources
design        all of that as one Circuit, which `pages` describes in the output `folder`
"""
