# shellcheck shell=sh
# Usage: stand-in clean|smudge PATH
# Git's filter for each file that has the name of a redacted one. Git never stores a stand-in: to git, it always holds
# what the index does. Any other file passes unchanged.
original=${0%/git/*}/stand-ins/$(stat -c %d-%i -- "$2" 2>/dev/null)
[ -L "$original" ] || exec cat
cat >/dev/null
[ "$1" = clean ] || exec cat "$original"
git cat-file blob ":0:$2" 2>/dev/null && exit
echo "sandvault: $2 is this sandbox's copy of a redacted file, so it cannot be committed" >&2
exit 1
