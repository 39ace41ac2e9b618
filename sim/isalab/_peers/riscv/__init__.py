"""The Verilog of RISC-V cores under Verilator: the back end `rtl`."""
