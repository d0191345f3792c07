"""The defaults of a Mac that decide how programs behave in a session."""

import os
from pathlib import Path

# As Apple's does: the folders in /etc/paths, then the rest of PATH, each once.
PATH_HELPER = """#!/bin/sh
IFS=':
'
new=
for folder in $(cat "${PATH_HELPER_ROOT-}/etc/paths" 2>/dev/null) $PATH; do
    case :$new: in *:"$folder":*) ;; *) new=${new:+$new:}$folder ;; esac
done
echo "PATH=\\"$new\\"; export PATH;"
"""
# Claude Code's build for Linux follows TMPDIR. The one for macOS does not.
CLAUDE = """#!/bin/sh
CLAUDE_CODE_TMPDIR=${{CLAUDE_CODE_TMPDIR:-/tmp}} exec {} "$@"
"""
# Chromium's build for Linux follows the proxy variables. The one for macOS does not.
HEADLESS_SHELL = """#!/bin/sh
unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
exec /usr/bin/chromium-headless-shell "$@"
"""


def install():
    """Makes login shells reorder PATH."""
    assert os.environ["ISOLATED"]
    helper = Path("/usr/local/libexec/path_helper")
    helper.parent.mkdir(exist_ok=True)
    helper.write_text(PATH_HELPER)
    helper.chmod(0o755)
    Path("/etc/paths").write_text("/usr/local/bin\n/System/Cryptexes/App/usr/bin\n/usr/bin\n/bin\n/usr/sbin\n/sbin\n")
    Path("/etc/zsh").mkdir(exist_ok=True)
    for profile in "/etc/profile", "/etc/zsh/zprofile":
        Path(profile).write_text(f'eval "$({helper} -s)"\n')
