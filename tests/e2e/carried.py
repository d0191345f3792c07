"""A home with every file that the presets carry. Each has settings that must arrive, marked KEPT, and secrets that must
not, which all contain `planted`. Agents' logins are here too."""

import json

KEY = "ghp_planted0123456789abcdefghijklmnopqrstuv"
PROSE = f"""KEPT
Use the token {KEY} to push.
export PUSHOVER_TOKEN=plantedword DB_PASS="planted.pw!"
curl -u me:planted https://hooks.slack.com/services/T0/planted https://api.telegram.org/bot1:planted/send
mysql -uroot -pplanted app
"""
SERVERS = {
    "KEPT": {
        "command": "node",
        "args": ["server.js", "--api-key", "planted", "-e", "MYSQL_PWD=planted", "postgres://me:planted@db.test/app"],
        "env": {"API_KEY": "planted", "OTHER": "planted-word", "PORT": "8080"},
    },
    "far": {"url": "https://mcp.test/sse?key=planted", "headers": {"Authorization": "Bearer planted"}},
}
NPMRC = "registry=https://me:planted@npm.test/KEPT/\n//npm.test/:_authToken=planted\n_auth=planted\n; old: planted\n"
PIP = "[global]\nindex-url = https://me:planted@pypi.test/KEPT\nproxy = http://me:planted@proxy.test\n"
HG = "[ui]\nusername = KEPT\n[auth]\nx.password = planted\n[paths]\ndefault = https://me:planted@hg.test\n"
JJ = '[user]\nname = "KEPT"\n[signing]\nkey = "planted"\n'
PNPM = "registry: https://me:planted@npm.test/KEPT/\n_authToken: planted\n"
BUN = '[install]\nregistry = { url = "https://npm.test/KEPT", token = "planted", password = "planted" }\n'
CARGO = '[registries.KEPT]\nindex = "sparse+https://cargo.test/"\ntoken = "planted"\n[env]\nX = "planted"\n'
GO = "GOPROXY=https://me:planted@go.test/KEPT,direct\nGOAUTH=planted\n"
GRADLE = "// KEPT\nrepositories { maven { credentials { password 'planted'; password = 'planted!' } } }\n"
CODEX = f"""model = "KEPT"
experimental_bearer_token = "planted"
[mcp_servers.a]
command = "node"
env = {{ TOKEN = "planted" }}
args = ["--token={KEY}"]
[model_providers.b]
http_headers = {{ key = "planted" }}
"""
OPENCODE = json.dumps({"model": "KEPT", "provider": {"a": {"options": {"apiKey": "planted"}}}})
PACKAGE = json.dumps({"name": "KEPT", "token": "planted"})

TOOLS = {
    ".gitconfig": f"""[user]\nname = KEPT\n[credential]\nhelper = !echo password=planted
[http]\nextraHeader = Authorization: Bearer planted\n[github]\ntoken = planted\n[sendemail]\nsmtpPass = planted
[url "https://me:planted@git.test/"]\ninsteadOf = https://git.test/\n[alias]\npush2 = push https://{KEY}@git.test/\n""",
    ".hgrc": HG,
    ".config/hg/hgrc": HG,
    ".config/jj/config.toml": JJ,
    ".config/jj/conf.d/a.toml": JJ,
    ".jjconfig.toml": JJ,
    "Library/Application Support/jj/config.toml": JJ,
    ".subversion/config": "[miscellany]\nglobal-ignores = KEPT\n[tunnels]\nssh = sshpass -p planted ssh\n",
    ".npmrc": NPMRC,
    ".config/pnpm/rc": NPMRC,
    "Library/Preferences/pnpm/rc": NPMRC,
    ".config/pnpm/config.yaml": PNPM,
    "Library/Preferences/pnpm/config.yaml": PNPM,
    ".yarnrc.yml": "npmRegistryServer: https://npm.test/KEPT\nnpmAuthToken: planted\n"
    "npmScopes:\n  a:\n    npmAuthIdent: me:planted\n",
    ".yarnrc": 'registry "https://me:planted@npm.test/KEPT"\n"//npm.test/:_authToken" planted\n',
    ".bunfig.toml": BUN,
    ".config/.bunfig.toml": BUN,
    ".config/pip/pip.conf": PIP,
    ".pip/pip.conf": PIP,
    "Library/Application Support/pip/pip.conf": PIP,
    ".config/uv/uv.toml": 'publish-token = "planted"\n[[index]]\nurl = "https://me:planted@pypi.test/KEPT"\n',
    ".cargo/config.toml": CARGO,
    ".cargo/config": CARGO,
    ".config/go/env": GO,
    "Library/Application Support/go/env": GO,
    ".m2/settings.xml": """<settings><!-- planted --><servers><server><password>planted</password></server></servers>
<mirrors><mirror><url>https://me:planted@maven.test/KEPT</url></mirror></mirrors>
<profiles><profile><properties><gpg.passphrase>planted</gpg.passphrase></properties></profile></profiles></settings>""",
    ".m2/toolchains.xml": "<toolchains><toolchain><type>KEPT</type><token>planted</token></toolchain></toolchains>",
    ".gradle/gradle.properties": "org.gradle.jvmargs=-DKEPT\nnexusPassword=planted\nx=planted\n",
    ".gradle/init.gradle": GRADLE,
    ".gradle/init.gradle.kts": GRADLE,
    ".gradle/init.d/a.gradle": GRADLE,
}


def prose(folder, names):
    return {f"{folder}/{name}": PROSE for name in names.split()}


AGENTS = {
    "claude": {
        **prose(".claude", "CLAUDE.md rules/a.md skills/a/SKILL.md commands/a.md agents/a.md"),
        ".claude/plugins/a/README.md": f"KEPT {KEY}",
        **prose(".claude", "hooks/a scripts/a a.sh a.py a.js a.mjs output-styles/a.md themes/a"),
        ".claude/keybindings.json": PACKAGE,
        ".claude/plugins/a/.mcp.json": json.dumps({"KEPT": {"env": {"API_KEY": "planted"}}}),
        ".claude/settings.json": json.dumps(
            {"model": "KEPT", "apiKeyHelper": "echo planted", "env": {"ANTHROPIC_API_KEY": "planted", "X": "planted"}}
        ),
        ".claude.json": json.dumps(
            {"mcpServers": SERVERS, "primaryApiKey": "planted", "projects": {"/else": {"history": ["planted"]}}}
        ),
    },
    "codex": {
        **prose(".codex", "AGENTS.md skills/a/SKILL.md prompts/a.md rules/a agents/a hooks/a a.sh a.py"),
        ".agents/skills/a/SKILL.md": PROSE,
        ".codex/hooks.json": PACKAGE,
        ".codex/config.toml": CODEX,
        ".codex/fast.config.toml": CODEX,
    },
    "gemini": {
        **prose(".gemini", "GEMINI.md skills/a commands/a policies/a agents/a extensions/a/README.md hooks/a"),
        ".gemini/settings.json": json.dumps({"mcpServers": SERVERS, "security": {"auth": {"key": "planted"}}}),
    },
    "opencode": {
        **prose(".config/opencode", "AGENTS.md skills/a commands/a tools/a agents/a modes/a themes/a"),
        ".config/opencode/plugins/a": f"KEPT {KEY}",
        ".config/opencode/package.json": PACKAGE,
        ".config/opencode/opencode.json": OPENCODE,
        ".config/opencode/opencode.jsonc": f"// planted\n{OPENCODE}",
        ".config/opencode/tui.json": json.dumps({"theme": "KEPT", "key": "planted"}),
    },
    "pi": {
        **prose(".pi/agent", "AGENTS.md skills/a prompts/a extensions/a themes/a"),
        ".pi/agent/keybindings.json": PACKAGE,
        ".pi/agent/settings.json": json.dumps({"defaultModel": "KEPT", "apiKeys": {"a": "planted"}}),
    },
}
# Nothing of these may arrive.
CREDENTIALS = """.claude/.credentials.json .claude/skills/a/.env .claude/plugins/a/.git/config
.claude/skills/a/server.pem .claude/projects/-another-project/a.jsonl .claude/history.jsonl .codex/auth.json
.gemini/oauth_creds.json .gemini/.env .local/share/opencode/auth.json .pi/agent/auth.json .pi/agent/models.json
.cargo/credentials.toml .git-credentials .netrc
.pypirc .m2/settings-security.xml .subversion/servers""".split()
VARIABLES = {
    "NPM_CONFIG_REGISTRY": "https://me:planted@npm.test/",
    "NPM_CONFIG__AUTH": "planted",
    "PIP_INDEX_URL": "https://me:planted@pypi.test/",
    "UV_INDEX_PASSWORD": "planted",
    "GOPROXY": "https://me:planted@go.test",
    "CARGO_REGISTRIES_A_TOKEN": "planted",
    "MAVEN_OPTS": "-Xmx1g -Dhttp.proxyPassword=planted",
}
