# shellcheck shell=sh
# sandvault wrote this file because there was none, and will not change it.
# If the system's profile has moved its own folders to the front of PATH, put the session's back before them.
case $PATH in
/usr/local/bin:* | /usr/bin:*) PATH=${SANDVAULT_PATH:+$SANDVAULT_PATH:}$PATH ;;
esac
