#!/bin/sh
# Shows the failure again. Run it from where the hunt was run.
here=$(dirname "$0")
sed 's/ = add / = sub /' "$here"/input.ll > "$here"/again-output.ll &&
  declsched compare "$here"/input.ll "$here"/again-output.ll
