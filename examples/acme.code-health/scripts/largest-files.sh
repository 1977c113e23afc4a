#!/bin/sh
# Usage: largest-files.sh PATH TOP
# git grep exits 1 when nothing matches, and above 1 when it fails.
counts=$(git grep -I -c '' -- "$1") || exit $(($? > 1))
printf '%s\n' "$counts" | sed 's/^\(.*\):\([0-9]*\)$/\2 \1/' | sort -rn | head -n "$2"
