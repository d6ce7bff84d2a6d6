"""An exact oracle for `compare`: it lists every behaviour of two tiny functions, and decides refinement by inclusion.

It is written from LLVM's LangRef and the SPIR-V specification, and shares no code with the product. Only `trials`
imports declsched, and only its public `compare`.

| Module | Job |
|---|---|
| `program` | A small SSA form |
| `values`, `machine`, `refinement` | What a function means in LLVM, and whether one refines another |
| `invocations` | The same for a shader that up to three invocations run together |
| `generator`, `rewrites`, `pairs` | Random functions, and random changes to them, right and wrong |
| `llvm_text`, `spirv_text` | The text that the product reads |
| `modules`, `module_pairs`, `module_runs`, `module_text` | Functions that call each other and gain attributes: their form, random pairs, runs and text |
| `trials` | Holds the product's verdicts against the oracle's, and shrinks the pairs on which they differ |

It leaves out floats, vectors and atomic accesses. `inbounds`, pointers in memory and callees that have a body occur only
in pairs that differ in nothing but attributes.
"""
