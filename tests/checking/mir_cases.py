"""For each clause of rules/mir.lp, a machine function that trips it. LLVM's machine verifier rejects each violation."""


def machine_function(body, keys="", triple="aarch64-unknown-linux-gnu"):
    """In `body`, a semicolon ends a line."""
    lines = "".join(f"  {line.strip()}\n" for line in body.split(";"))
    module = f'--- |\n  target triple = "{triple}"\n  declare void @g()\n  define void @f() {{\n    ret void\n  }}\n...\n'
    return f"{module}---\nname: f\ntracksRegLiveness: true\n{keys}body: |\n{lines}...\n"


RETURN = "RET_ReallyLR"
CALL = "BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp"
OPEN, CLOSE = (f"ADJCALLSTACK{way} {{}}, 0, implicit-def $sp, implicit $sp" for way in ("DOWN", "UP"))
ONE = "%0:gpr32 = MOVZWi 1, 0"
FORK = "liveins: $w0; CBZW $w0, %bb.2"
_FRAMES = "frameInfo: { adjustsStack: true }\n"

_BODIES = {
    "absent_register": f"bb.0:; $w1 = COPY $w0; {RETURN}",
    "killed_register": f"bb.0:; liveins: $x0; $x1 = COPY killed $x0; $w2 = COPY $w0; {RETURN}",
    "dead_register": f"bb.0:; liveins: $w0; dead $w0 = MOVZWi 1, 0; $w2 = COPY $w0; {RETURN}",
    "clobbered_register": f"bb.0:; liveins: $w0; {CALL}; $w2 = COPY $w0; {RETURN}",
    "status_not_passed": f"bb.0:; bb.1:; liveins: $nzcv; {RETURN}",
    "early_live_in": f"bb.0:; liveins: $w0; {ONE}; bb.1:; liveins: $w0; %1:gpr32 = PHI %0, %bb.0; {RETURN}",
    "undefined_on_a_path": f"bb.0:; {FORK}; bb.1:; {ONE}; {ONE}; bb.2:; $w0 = COPY %0; {RETURN}",
    "undefined_for_phi": f"bb.0:; dead {ONE}; bb.1:; %1:gpr32 = PHI %0, %bb.0; {RETURN}",
    "undefined_everywhere": f"bb.0:; $w0 = COPY %0:gpr32; {RETURN}",
    "read_after_kill": f"bb.0:; {ONE}; $w0 = COPY killed %0; $w1 = COPY %0; {RETURN}",
    "killed_too_soon": f"bb.0:; {ONE}; $w0 = COPY killed %0; bb.1:; $w1 = COPY %0; {RETURN}",
    "debug_before_phi": f"bb.0:; {ONE}; bb.1:; DBG_PHI $w0, 1; %1:gpr32 = PHI %0, %bb.0; {RETURN}",
    "among_terminators": f"bb.0:; {FORK}; $w1 = MOVZWi 1, 0; B %bb.2; bb.2:; {RETURN}",
    "unlisted_target": f"bb.0:; successors: %bb.1; {FORK}; bb.1:; bb.2:; {RETURN}",
    "unreached_successor": f"bb.0:; successors: %bb.1, %bb.2; bb.1:; bb.2:; {RETURN}",
    "false_fallthrough": f"bb.0:; successors: %bb.2; {FORK}; bb.1:; bb.2:; {RETURN}",
    "repeated_successor": f"bb.0:; successors: %bb.1, %bb.1; bb.1:; {RETURN}",
}
_CALLS = {
    "nested_frame": f"bb.0:; {OPEN.format(0)}; {OPEN.format(0)}; {CLOSE.format(0)}; {RETURN}",
    "unopened_frame": f"bb.0:; {CLOSE.format(0)}; {RETURN}",
    "resized_frame": f"bb.0:; {OPEN.format(16)}; {CLOSE.format(32)}; {RETURN}",
    "frame_on_some_paths": f"bb.0:; {FORK}; bb.1:; {OPEN.format(0)}; bb.2:; BRK 1",
    "unstated_frame": f"bb.0:; {OPEN.format(16)}; bb.1:; {CLOSE.format(16)}; {RETURN}",
    "overstated_frame": f"bb.0:; bb.1 (call-frame-size 16):; {RETURN}",
    "open_at_return": f"bb.0:; {OPEN.format(0)}; {RETURN}",
}
VIOLATIONS = {
    **{kind: machine_function(body) for kind, body in _BODIES.items()},
    **{kind: machine_function(body, _FRAMES) for kind, body in _CALLS.items()},
    "second_definition": machine_function(f"bb.0:; {ONE}; {ONE}; {RETURN}", "isSSA: true\n"),
    "unreachable_branch": machine_function(
        "bb.0:; successors: %bb.1, %bb.2; liveins: $cpsr; B %bb.1; Bcc %bb.2, 0, $cpsr; bb.1:; bb.2:; BX_RET 14, $noreg",
        triple="armv7-unknown-linux-gnueabihf",
    ),
}
WARNINGS = {
    "early_in_entry": machine_function(f"bb.0:; $w0 = COPY %0; {ONE}; {RETURN}"),
    "unset_in_entry": machine_function(f"bb.0:; $w0 = COPY %0; {ONE}; {ONE}; {RETURN}"),
}
