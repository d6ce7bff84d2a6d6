% The witnesses in rules/ that depend on the schedule, but that a search need not be told of beforehand.
%
% Any other clause there binds `where`, `export` and `repair` from the start. `solve` takes up any clause, listed
% or not, once it objects to a result. So a new clause works without an entry here. An entry only saves time.

% The slots of a node, placement.lp and order.lp leave no way to break these, if any schedule is valid.
ruled_out(left_out; repeated; left_pin; above_guard; outside_allowed; repeated_write).
ruled_out(undominated_use; undominated_effect; undominated_input).
ruled_out(early_use; early_effect; too_late; too_early; interrupted; late_phi; late_variable; past_terminator; early_merge).
ruled_out(other_path; write_repeats).

% Nor does layout.lp.
ruled_out(before_dominator; early_dead_use; backward_edge; broken_loop).

% These are about nodes that their readers pin, so no choice of a block bears on them.
ruled_out(outside_entry; inside_function; entry_phi; inner_variable; missing_parent; false_parent).
ruled_out(parted_handle; merged_handle).
ruled_out(after_musttail; musttail_goes_on; musttail_result_lost; off_the_edge; late_asm_landing; stray_asm_landing; after_kill).
ruled_out(late_pad; entry_pad; missing_pad; plain_edge_to_pad; wrong_pad; foreign_handler; shared_safepoint_pad).
ruled_out(enters_two_pads; catches_itself; cleanup_not_left; two_unwind_targets; pads_in_a_ring; unnamed_funclet).
ruled_out(late_token; outer_token; token_below_header; token_bypassed; tokens_overlap).
ruled_out(early_projection; not_in_graph; no_start; headless; late_head; midway_branch; dead_end; wrong_way; joins_stretches).

% The writer of nested scopes sees to these.
ruled_out(out_of_sight; open_extern).
