// What the test bench drives. Fetch and data have a port each, which grants at once and answers in the next cycle.
module top (
    input  logic        clk,
    input  logic        rst_n,
    // The bench puts the words at these addresses on `fetched` and `loaded`, and makes the store, before each edge.
    output logic [31:0] fetch_address,
    input  logic [31:0] fetched,
    output logic        data_request,
    output logic        data_write,
    output logic [ 3:0] data_bytes,
    output logic [31:0] data_address,
    output logic [31:0] stored,
    input  logic [31:0] loaded,
    // The decode stage: whether it holds an instruction of the right path, and whether that leaves it in this cycle.
    output logic        decoding,
    output logic        leaves,
    output logic [31:0] pc,
    output logic [31:0] instruction
);
  logic fetch_request, fetch_valid, data_valid;
  logic [31:0] fetch_answer, data_answer;

  always_ff @(posedge clk) begin
    {fetch_valid, fetch_answer} <= {fetch_request, fetched};
    {data_valid, data_answer}   <= {data_request, loaded};
  end

  // Traps go to VECTORS, and the core starts 0x80 past it.
  isalab_core #(.VECTORS(32'hffff_ff00)) wrapped (.*);
endmodule
