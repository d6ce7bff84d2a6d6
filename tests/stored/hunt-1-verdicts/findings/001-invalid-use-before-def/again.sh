#!/bin/sh
# Shows the failure again. Run it from where the hunt was run.
here=$(dirname "$0")
sed '0,/ = add /{/ = add /{s/^\(  \)\(%[a-z0-9._]*\) = add \(.*\), .*/\1\2 = add \3, \2/}}' "$here"/input.ll > "$here"/again-output.ll &&
  declsched verify "$here"/again-output.ll
