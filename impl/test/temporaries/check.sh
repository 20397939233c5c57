# Takes a compiler and its flags. Just the calls that are marked must warn, and none may fail.
set -euo pipefail
file=$(dirname "$0")/calls.cpp
output=$("$@" -std=c++20 -fsyntax-only "$file" 2>&1)
warned=$(sed -n 's/^.*calls\.cpp:\([0-9]*\):.*warning: .*GCC 12 miscompiles.*/\1/p' <<<"$output")
diff <(echo "$warned") <(grep -n '// warns$' "$file" | cut -d: -f1)
