// Playwright has no setting for its browser's path or flags, and in every language it starts the browser from Node.
// NODE_OPTIONS loads this file, which has each headless Chromium started by the session's wrapper.
const { ChildProcess } = require("child_process");
const path = require("path");

const wrapper = path.join(__dirname, "bin", "chrome-headless-shell");
const spawn = ChildProcess.prototype.spawn;

ChildProcess.prototype.spawn = function (options) {
    const name = path.basename(options.file);
    const isShell = /^(chrome-headless-shell|headless_shell)$/.test(name) && options.file !== wrapper;
    const isFullBrowser = /^(Chromium|Google Chrome.*)$/.test(name);
    // The shell that was asked for is the one that runs. A full browser is replaced by whichever shell is installed.
    if (isShell) options.envPairs = [...options.envPairs, `SANDVAULT_BROWSER=${options.file}`];
    if (isShell || isFullBrowser) options.file = wrapper;
    return spawn.call(this, options);
};
