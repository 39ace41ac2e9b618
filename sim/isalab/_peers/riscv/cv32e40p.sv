// CV32E40P with its default parameters. Inputs that are left open are 0: there is no interrupt and no debugger.
module isalab_core #(
    parameter logic [31:0] VECTORS = 0
) (
    input  logic        clk, rst_n, fetch_valid, data_valid,
    input  logic [31:0] fetch_answer, data_answer,
    output logic        fetch_request, data_request, data_write, decoding, leaves,
    output logic [ 3:0] data_bytes,
    output logic [31:0] fetch_address, data_address, stored, pc, instruction
);
  cv32e40p_core core (
      .clk_i(clk),
      .rst_ni(rst_n),
      .fetch_enable_i(1'b1),
      .boot_addr_i(VECTORS + 32'h80),
      .mtvec_addr_i(VECTORS),
      .instr_req_o(fetch_request),
      .instr_gnt_i(1'b1),
      .instr_addr_o(fetch_address),
      .instr_rvalid_i(fetch_valid),
      .instr_rdata_i(fetch_answer),
      .data_req_o(data_request),
      .data_gnt_i(1'b1),
      .data_we_o(data_write),
      .data_be_o(data_bytes),
      .data_addr_o(data_address),
      .data_wdata_o(stored),
      .data_rvalid_i(data_valid),
      .data_rdata_i(data_answer),
      .irq_i('0),
      .debug_req_i(1'b0)
  );

  assign decoding = core.is_decoding;
  assign leaves = core.is_decoding && core.id_valid;
  assign pc = core.pc_id;
  assign instruction = core.instr_rdata_id;
endmodule

// The core leaves this cell to its user. It only stops the clock in sleep, and one clock simulates faster than two.
module cv32e40p_clock_gate (
    input  logic clk_i, en_i, scan_cg_en_i,
    output logic clk_o
);
  assign clk_o = clk_i;
endmodule
