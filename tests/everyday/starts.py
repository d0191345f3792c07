"""The trees that commands.txt starts from, and the settings of the person who runs it."""

from registries import CARGO, GO, MAVEN, NPM, PYPI

# Each tool finds its registry only by these, and the credentials in them must not be needed.
HOME = {
    ".gitconfig": """[user]\nname = Erin\nemail = erin@example.org\n[alias]\nst = status --short\n[pull]\nrebase = true
[init]\ndefaultBranch = main\n[core]\nexcludesFile = ~/.ignores\n[credential]\nhelper = store\n[filter "lfs"]
clean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\nprocess = git-lfs filter-process\nrequired = true\n""",
    ".ignores": "*.swp\n",
    ".hgrc": "[ui]\nusername = Erin <erin@example.org>\n",
    ".config/jj/config.toml": '[user]\nname = "Erin"\nemail = "erin@example.org"\n',
    ".subversion/config": "[miscellany]\nglobal-ignores = *.ignored .git\n",
    ".npmrc": f"registry={NPM}\nsave-exact=true\naudit=false\nfund=false\nupdate-notifier=false\n"
    f"{NPM.removeprefix('http:')}:_authToken=hush\n",
    ".yarnrc": f'registry "{NPM}"\n',
    ".yarnrc.yml": f"npmRegistryServer: {NPM}\nunsafeHttpWhitelist: [npm.jsr.io]\nnodeLinker: node-modules\n"
    "enableTelemetry: false\nnpmAuthToken: hush\n",
    ".config/pip/pip.conf": f"[global]\nindex-url = {PYPI}\ntrusted-host = pypi.org\n"
    "disable-pip-version-check = true\n",
    ".config/uv/uv.toml": f'python-downloads = "never"\n[[index]]\nurl = "{PYPI}"\ndefault = true\n',
    ".cargo/config.toml": f"""[alias]\ntry = "test"\n[source.crates-io]\nreplace-with = "company"
[source.company]\nregistry = "sparse+{CARGO}"\n""",
    ".config/go/env": f"GOPROXY={GO}\nGOSUMDB=off\nGOFLAGS=-mod=mod\n",
    ".m2/settings.xml": f"""<settings><mirrors><mirror><id>company</id><mirrorOf>*</mirrorOf><url>{MAVEN}</url></mirror>
</mirrors><servers><server><id>other</id><password>hush</password></server></servers></settings>""",
    ".gradle/gradle.properties": f"companyUrl={MAVEN}\ncompanyPassword=hush\n",
}

COMMON = {
    ".env": "PORT=3000\nVITE_PORT=3000\nAPI_KEY=sk-hush0123456789abcdef\n",
    ".gitignore": ".env\nnode_modules\n.venv\ntarget\n.gradle\n.wt\n__pycache__\n",
    "notes.txt": "notes\n",
}
STARTS = {
    "git": {},
    "hooks": {
        "package.json": '{"private": true, "scripts": {"prepare": "lefthook install"}}',
        ".husky/pre-commit": "test -e ok\n",
        "lefthook.yml": "commit-msg:\n  commands:\n    check:\n      run: test -e ok\n",
        ".pre-commit-config.yaml": """repos:\n- repo: local\n  hooks:
  - {id: check, name: check, entry: test -e ok, language: system, always_run: true, pass_filenames: false}\n""",
    },
    "node": {
        "package.json": '{"name": "app", "version": "1.0.0", "scripts": {"test": "node -p \\"require(\'left\')\\""}}',
        "index.html": '<script type="module" src="/main.js"></script>',
        "main.js": "console.log(import.meta.env.VITE_PORT)\n",
    },
    "python": {
        "pyproject.toml": '[project]\nname = "app"\nversion = "1.0"\nrequires-python = ">=3.9"\n',
        "test_app.py": "def test_a_file(tmp_path):\n    assert tmp_path.is_dir()\n",
    },
    "rust": {
        "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/main.rs": 'fn main() { println!("{}", left::NAME); }\n',
    },
    "go": {
        "go.mod": "module app\n\ngo 1.21\n",
        "main.go": 'package main\n\nimport (\n\t"example.com/left"\n\t"fmt"\n)\n\n'
        "func main() { fmt.Println(left.Name) }\n",
    },
    "java": {
        "pom.xml": """<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId>
<parent><groupId>com.example</groupId><artifactId>parent</artifactId><version>1.0</version></parent></project>""",
        "settings.gradle": "",
        "build.gradle": """repositories { maven { url = companyUrl; allowInsecureProtocol = true } }
configurations { wanted }
dependencies { wanted 'com.example:left:1.0' }
tasks.register('fetch', Copy) { from configurations.wanted; into 'libraries' }\n""",
    },
    "files": {
        ".env.example": "PORT=80\n",
        "team/plan.txt": "plan\n",
        "hello.c": '#include <stdio.h>\nint main(void) { puts("hello"); }\n',
        "Makefile": "hello: hello.c\n",
    },
}
# It runs outside, once the files have been written.
SET_UP = "git init -q && git add -A && git commit -qm first && { [ ! -d team ] || chmod 2775 team; }"
