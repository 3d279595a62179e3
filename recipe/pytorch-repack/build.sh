#!/bin/bash
set -euo pipefail

cph extract pytorch-*.conda --dest original
cd original
cp -a bin lib "$PREFIX"

# Scripts name the prefix that they were first built in. conda-build looks for this one.
while read -r placeholder mode file; do
  [[ $mode == text ]] || { echo "error: $file holds its prefix in binary form" >&2; exit 1; }
  sed -i "s|$placeholder|$PREFIX|g" "$PREFIX/$file"
done < info/has_prefix
