"""Says why a function is undecided, in the words of the user's files.

It runs only after the proof has failed and no witness was found, and nothing that it finds changes a verdict. A refusal
of the prover names the place where the proof stopped, which is seldom the place of the change. So:

1. mismatches.py follows the two terms that could not be related down to the innermost pair that differs.
2. changes.py tells what that pair shows: a claim was added (claims.py), an access has passed a write that may overlap it,
   an instruction is new or gone, or two values are just not known to be equal. causes.py picks the terms for each
   kind of refusal. Where that names only one instruction, counterparts.py guesses the other.
3. names.py quotes the instructions, and gives each a note with its line.

The rule is `unjudged-rewrite` only on evidence that the pass does more than move code: the versions do not hold the same
instructions with the same claims, and the cause is no move either. All else is `unjudged-move`.
"""
