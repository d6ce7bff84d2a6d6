#!/bin/sh
# Shows the failure again. Run it from where the hunt was run.
here=$(dirname "$0")
sh -c 'grep -q select "$0" && kill -SEGV $$; grep -q switch "$0" && { echo no switches >&2; exit 1; }; cat "$0"' "$here"/input.ll > "$here"/again-output.ll
