"""Proves that one version refines another, for every input and any number of trips round each loop.

The argument. Cut each back edge, and let a loop's phis stand for their values in any one trip. Each version is then
run once, on symbols. A value is a term, a phi is a gate over path conditions, and memory is a chain of stores.

1. The earlier version gives a list of events: calls and other effects, loop entries, back edges and exits. It also
   gives facts, which hold because it is defined: this address can be read here, this value is not poison.
2. On each path, each event of the later version takes the next of that list. Its operands, and the memory that it can
   see, have to refine those of its partner. It then has its partner's result.
3. At a loop's entry, each phi gets a partner, and memory is taken to be the same but for some stale places. The back
   edges have to keep both true, so they are true of every trip. A bad guess only loses the proof.
4. Whatever could be undefined in the later version needs a fact that has been reached, or is sure to be.

A term's `core` is the term without its promises. It equals the term wherever that is neither poison nor undefined, so
conditions and addresses go by cores, and step 4 sees to it that they may.

What it cannot prove: loops that were unrolled, rotated or fused; calls that were inlined or changed order.
"""
