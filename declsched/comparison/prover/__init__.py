"""Proves that the target version of a function refines the source, on every input and for any number of trips.

The claim. On each input on which the source has no undefined behaviour, the target has none, and whatever it may do,
the source may do. Poison may become anything, and undef any value but poison.

Terms. Cut each back edge, and let a loop's phis and its memory stand for their values in any one trip. Each version
is then run once, on symbols (symbolic.py). A value is a term, a phi is a gate over path conditions, and memory is a
chain of stores (terms.py, memory_ssa.py). A term stands for a set of values, out of which each use picks anew.

Cores. Fix one value for each undef. A term's core drops its poison flags, and is evaluated under that choice, so it is
one of the term's values. Path conditions are Boolean functions of cores (bdd.py, atoms.py), and alias analysis goes by
the cores of addresses. That is exact where the term is defined, which step 4 shows for each branch and each access.

The argument is a simulation. At each point, each value of the target refines the term that stands for it.

1. The source gives a list of events: calls and other effects, loop entries, back edges and exits. It also gives facts,
   which hold because it is defined: this address is accessed here, this value is not poison (source.py).
2. On each path, each event of the target takes the next one of that list. Its operands (refinement.py) and the memory
   that it can see (memories.py) have to refine those of its partner. It then has its partner's result (events.py).
3. At a loop's entry, each phi gets a term of the source as its partner, and memory is taken to be the same but for some
   stale cells (loop_invariants.py). The entry and each back edge have to keep both true, so they are true of every
   trip (induction.py). A bad guess only loses the proof.
4. Whatever could be undefined in the target needs a fact that the source has reached, or is sure to reach, with nothing
   between the two places that could make it false (safety.py, poison.py, source_trace.py).
5. A convergent operation also depends on the other invocations. Its term names those that run it together, and its
   operands have to be refined in all of them (active_sets.py).

Each question about terms is answered by a path condition under which the answer is surely yes (judge.py). `care` only
says where the asker needs that, and `effort` how hard to look. Each function that can say yes states its lemma. A line
that ends in `# shortcut` saves time or steers a guess, and soundness does not rest on it.
benchmarks/weaken_prover.py takes out each refusal and side condition in turn, and sees a test fail.

What it cannot prove: loops that were unrolled, rotated or fused, and calls that were inlined or changed order.

Papers:
- Necula, Translation validation for an optimizing compiler (PLDI 2000): symbolic evaluation and a simulation relation.
- Tristan, Govereau and Morrisett, Evaluating value-graph translation validation for LLVM (PLDI 2011): gated terms.
- Lopes, Lee, Hur, Liu and Regehr, Alive2 (PLDI 2021): refinement with undef and poison.
- Bryant, Graph-based algorithms for Boolean function manipulation (1986): the path conditions.
"""
