#include "cli/snapshot/risk_names.h"

const char risk_markers[] = ".gitignore .gitkeep .keep .ds_store";

const char risk_inert_dot_paths[] =
    // Lists of names, and formatters' settings that can name no program.
    ".*ignore .editorconfig .mailmap .git-blame-ignore-revs .clang-format .rustfmt.toml .nojekyll .placeholder .empty "
    // Samples, backups and editors' leavings.
    ".*.example .*.sample .*.template .*.orig .*.rej .*.bak .*~ .*.swp .*.swo .#* ._* .nfs* .fuse_hidden* "
    // What builds, tests and package managers write.
    ".coverage .coverage.* .*cache .*.log .*.pid .*.tmp .*.stamp .*.o.cmd .*.o.d .*.tsbuildinfo .tsbuildinfo .lock "
    ".dirstamp .buildinfo .ninja_deps .ninja_log .cargo-*lock .rustc_info.json .rustdoc_fingerprint.json "
    ".testmondata* .dmypy.json .last-run.json .rspec_status .terraform.lock.hcl .pnp.cjs .pnp.loader.mjs "
    ".yarn/install-state.gz "
    // Prose in tools' folders.
    ".*/readme.md .*/notes .*/notes.md .changeset/*.md .vscode/extensions.json "
    ".github/issue_template/** .github/issue_template.md .github/pull_request_template/** "
    ".github/pull_request_template.md .github/discussion_template/** .github/contributing.md .github/security.md "
    ".github/code_of_conduct.md .github/support.md .github/funding.yml .github/*.png .github/*.jpg .github/*.gif "
    ".gitlab/issue_templates/** .gitlab/merge_request_templates/**";

const char risk_package_folders[] = "node_modules site-packages dist-packages bower_components";

const char risk_output_folders[] =
    ".*cache .*caches .tmp .temp .build .out .output .dist .logs .well-known "
    // Python. A folder called .env is a virtual environment, where a file of that name is settings.
    ".venv* .*venv .env .tox .nox .eggs .hypothesis .benchmarks .ipynb_checkpoints .doctrees .pytype .pdm-build "
    ".pixi/envs "
    // JavaScript.
    ".next .nuxt .svelte-kit .astro .angular .docusaurus .expo .turbo .vite .swc .nyc_output .pnpm-store .wrangler "
    ".serverless .nx/cache .nx/workspace-data .vercel/output .vitepress/cache .vitepress/dist .vitepress/theme "
    ".yarn/cache "
    ".yarn/unplugged "
    // Others.
    "vendor/*/* .gradle .kotlin .cxx .dart_tool .stack-work .terraform .fingerprint .sqlx .deps .libs .cmake/api";

const char risk_work_tree_folders[] = ".wt .wts .worktree .worktrees .trees .claude/worktrees .codex/worktrees "
                                      ".cursor/worktrees .gemini/worktrees";

const RiskNames risk_dot_paths[] = {
    {RISK_POLICY, ".sandvault.json"},
    {RISK_SHELL, ".envrc .envrc.* .direnv .mise .mise.toml .mise.*.toml .config/mise .config/mise.toml .rtx.toml "
                 ".tool-versions .nvmrc .node-version .python-version .ruby-version .rvmrc .sdkmanrc .autoenv*"},
    {RISK_GIT_HOOK, ".husky .githooks .pre-commit-config.yaml .lefthook* .overcommit.yml"},
    {RISK_GIT_CONFIG, ".gitattributes .gitmodules .gitconfig .lfsconfig"},
    {RISK_AGENT, ".mcp.json .vscode/mcp.json .claude .codex .gemini .cursor .opencode .pi .agents .aider* .continue "
                 ".windsurf .roo .kiro"},
    {RISK_INSTRUCTIONS, ".cursorrules .clinerules .windsurfrules .github/copilot-instructions.md .github/instructions "
                        ".github/prompts .github/agents"},
    {RISK_EDITOR,
     ".vscode .zed .idea .run .helix .devcontainer .devcontainer.json .dir-locals*.el .exrc .vimrc .lvimrc "
     ".nvim.lua .nvimrc .lazy.lua .clangd"},
    {RISK_CI, ".github/workflows .github/actions .gitlab-ci.yml .circleci .buildkite .travis.yml .forgejo .gitea"},
    {RISK_SETTINGS, ".cargo .npmrc .yarnrc .yarnrc.yml .yarn .pnpmfile.cjs .mvn .bundle .bazelrc .gdbinit .lldbinit"},
    {RISK_NONE, NULL},
};

const RiskNames risk_plain_paths[] = {
    // A link can stand for a folder, so each folder on the way to these files is listed too.
    {RISK_SHELL, "mise mise/conf.d mise/tasks mise-tasks"},
    {RISK_SETTINGS, "gradle gradle/wrapper"},
    {RISK_SHELL, "mise.toml mise.*.toml mise/config*.toml mise/conf.d/** mise/tasks/** mise-tasks/** flake.nix "
                 "shell.nix devenv.nix devenv.*.nix devenv.yaml devbox.json"},
    {RISK_GIT_HOOK, "lefthook.* lefthook-local.* prek.toml hk.pkl"},
    {RISK_EDITOR, "*.code-workspace *.sublime-project session.vim omnisharp.json rust-project.json"},
    {RISK_AGENT, "opencode.json opencode.jsonc mcp.json crush.json"},
    {RISK_INSTRUCTIONS, "claude.md claude.local.md agents.md agents.override.md gemini.md qwen.md"},
    {RISK_CI, "jenkinsfile appveyor.yml azure-pipelines.yml bitbucket-pipelines.yml renovate.json renovate.json5"},
    // Editors' extensions and language servers load these as soon as a folder is opened, and package managers and
    // version managers on any command.
    {RISK_SETTINGS,
     "*.config.js *.config.cjs *.config.mjs *.config.ts *.config.cts *.config.mts *.config.json "
     "*.config.yaml *.config.yml *.conf.js pyrightconfig.json biome.json biome.jsonc deno.json deno.jsonc "
     "turbo.json nx.json global.json cspell.json bunfig.toml pnpm-workspace.yaml pnpmfile.cjs "
     "rust-toolchain rust-toolchain.toml rust-analyzer.toml uv.toml pip.conf mypy.ini pylintrc "
     "sitecustomize.py usercustomize.py nuget.config gradle.properties gradle/wrapper/** "
     "compile_flags.txt"},
    {RISK_NONE, NULL},
};

// JSON is data far more often than it is settings, so it counts only with a name that says otherwise.
const char risk_settings_formats[] =
    "*.toml *.yaml *.yml *.ini *.cfg *.conf *.config *.nix *.neon *.neon.dist *.jsonc *.json5 "
    "*config.json *settings.json *rc.json *.config.* *.rc";

const char risk_manifests[] =
    "cargo.toml pyproject.toml setup.cfg tox.ini pytest.ini environment.yml project.toml manifest.toml gleam.toml "
    "book.toml pubspec.yaml package.yaml stack.yaml shard.yml chart.yaml values*.yaml taskfile.yml taskfile.yaml "
    "compose.* compose-* docker-compose* mkdocs.yml _config.yml hugo.toml tsconfig.json jsconfig.json *-lock.yaml "
    "rustfmt.toml clippy.toml "
    // A program's own settings and data.
    "config.* settings.* app.* application* openapi* swagger* *schema* *data.* *example* *sample*";

const char risk_restraints[] =
    ".sandvault.json .mcp.json .vscode/mcp.json .claude .claude/settings*.json .claude/hooks** .codex "
    ".codex/config.toml "
    ".codex/hooks** .codex/rules** .gemini .gemini/settings.json .gemini/hooks** .gemini/policies** .cursor "
    ".cursor/mcp.json .cursor/cli.json .cursor/hooks** opencode.json opencode.jsonc .opencode** .pi .pi/**";
