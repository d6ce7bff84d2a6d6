% What the code knows about rules/, and so need not ask the rules. Each entry has a checksum of the clauses that it
% rests on. An edit to one of those clauses turns the entry off, which costs time and changes no answer.
% Once you have made sure that an entry still holds, `python scripts/tie_fast_forms.py` renews its checksum.

% The checker may put several functions in one grounding, split the files in two, and state checking/shortcuts.py.
fast_form(checker_shortcuts, "594be03d").

% Each clause that reads dominates/2 asks for its pairs.
fast_form(dominance_on_demand, "62212099").

% The rest are kinds of violation that depend on the schedule, but that a search need not be told of beforehand.
% Any other kind binds `where`, `export` and `repair` from the start. `solve` takes up any kind once it objects.

% The slots of a node, placement.lp and order.lp leave no way to break these, if any schedule is valid.
ruled_out(left_out, "191f85a3"; repeated, "40d1dfbd"; left_pin, "1a9eb252").
ruled_out(above_guard, "8acd7ddc"; outside_allowed, "cde28cf3"; repeated_write, "c7c6bf61").
ruled_out(undominated_use, "d55f52a3"; undominated_effect, "52569c07"; undominated_input, "637c38d9").
ruled_out(early_use, "a7cc55c3"; early_effect, "90b88d96"; too_late, "545a0c1d").
ruled_out(too_early, "891b4fd2"; interrupted, "5daeeabd"; late_phi, "6741af59").
ruled_out(late_variable, "4c6fb098"; past_terminator, "1c8fb1c7"; early_merge, "ce3c85dd").
ruled_out(other_path, "659f3d5f"; write_repeats, "35f2433e").

% Nor does layout.lp.
ruled_out(before_dominator, "91909aae"; early_dead_use, "27d4ff4b"; backward_edge, "a0f24819").
ruled_out(broken_loop, "9c775c45").

% These are about nodes that their readers pin, so no choice of a block bears on them.
ruled_out(outside_entry, "099c6527"; inside_function, "a9e49fa0"; entry_phi, "737da8ea").
ruled_out(inner_variable, "89cbb1df"; missing_parent, "8f9517b0"; false_parent, "e545ee75").
ruled_out(parted_handle, "eca51071"; merged_handle, "152aeef1"; after_musttail, "8ca6e544").
ruled_out(musttail_goes_on, "f92b518f"; musttail_result_lost, "45352747"; off_the_edge, "cb6aaf0d").
ruled_out(late_asm_landing, "dcba2d62"; stray_asm_landing, "472506bb"; after_kill, "5a31fe11").
ruled_out(late_pad, "685f56af"; entry_pad, "8d10125c"; missing_pad, "8f57b5d6").
ruled_out(plain_edge_to_pad, "63a6d231"; wrong_pad, "4d733e7c"; foreign_handler, "055b2933").
ruled_out(shared_safepoint_pad, "edf0c93d"; enters_two_pads, "1f23ffbb"; catches_itself, "57ddd826").
ruled_out(cleanup_not_left, "c5645a81"; two_unwind_targets, "2f5ebc41"; pads_in_a_ring, "7825ec40").
ruled_out(unnamed_funclet, "d22ef088"; late_token, "756e31e5"; outer_token, "98626c9b").
ruled_out(token_below_header, "959142c4"; token_bypassed, "bc8b56d4"; tokens_overlap, "29244daf").
ruled_out(early_projection, "93502bf2"; not_in_graph, "701ac1a3"; no_start, "2bc97fe1").
ruled_out(headless, "e5f0d0b1"; late_head, "f32124c2"; midway_branch, "d9bc3f94").
ruled_out(dead_end, "24af506a"; wrong_way, "506ba217"; joins_stretches, "ded18017").

% The writer of nested scopes sees to these.
ruled_out(out_of_sight, "22a85da5"; open_extern, "82d5f92b").

% search/unpin/freedom.py gives a node no place that breaks these.
ruled_out(passed_write, "1f6d2385"; passed_free, "3d750e79"; went_sideways, "eb5abf01").
ruled_out(rose_above_guard, "f07d88dc"; rose_above_stop, "16d44923").
