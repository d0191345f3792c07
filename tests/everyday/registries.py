"""Package registries with three tiny packages each. They have names that the base policy allows, at an address of the
tests' own, and answer only below /company, so a tool that has lost its settings finds nothing."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

NAMES = "left", "right", "third"
NPM = "http://npm.jsr.io/company/npm/"  # Yarn 1 goes to registry.npmjs.org by HTTPS, whatever it is told
PYPI = "http://pypi.org/company/pypi/"
CARGO = "http://index.crates.io/company/cargo/"
GO = "http://proxy.golang.org/company/go/"
MAVEN = "http://repo.maven.apache.org/company/maven/"
HOSTS = [url.split("/")[2] for url in (NPM, PYPI, CARGO, GO, MAVEN)]
PUBLISHED = "2020-01-01T00:00:00Z"


def tarball(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return stream.getvalue()


def npm_package(name, base=NPM):
    manifest = {"name": name, "version": "1.0.0", "bin": {name: "run.js"}}
    files = {
        "package/package.json": json.dumps(manifest),
        "package/index.js": f"module.exports = '{name}'\n",
        "package/run.js": "#!/usr/bin/env node\nconsole.log(require('.'))\n",
    }
    url, archive = f"{base}{name}/-/{name}-1.0.0.tgz", tarball(files)
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
    dist = {"tarball": url, "integrity": integrity, "shasum": hashlib.sha1(archive).hexdigest()}
    index = {
        "name": name,
        "dist-tags": {"latest": "1.0.0"},
        "time": {"1.0.0": PUBLISHED},
        "versions": {"1.0.0": {**manifest, "dist": dist}},
    }
    return {base + name: json.dumps(index), url: archive}


def python_package(name, base=PYPI):
    information = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": f"print('{name}')\n",
        f"{information}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{information}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{information}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{information}/RECORD"])
    wheel = f"{name}-1.0-py3-none-any.whl"
    return {f"{base}{name}/": f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>', f"{base}{name}/{wheel}": zipped(files)}


def crate(name, base=CARGO):
    files = {
        f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n',
        f"{name}-1.0.0/src/lib.rs": f'pub const NAME: &str = "{name}";\n',
    }
    archive = tarball(files)
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(archive).hexdigest()}
    return {
        f"{base}config.json": json.dumps({"dl": f"{base}files"}),
        f"{base}{name[:2]}/{name[2:4]}/{name}": json.dumps(entry),
        f"{base}files/{name}/1.0.0/download": archive,
    }


def go_module(name):
    module, versions = f"example.com/{name}", f"{GO}example.com/{name}/@v/"
    files = {"go.mod": f"module {module}\n", "name.go": f'package {name}\n\nconst Name = "{name}"\n'}
    return {
        versions + "list": "v1.0.0\n",
        versions + "v1.0.0.info": json.dumps({"Version": "v1.0.0", "Time": PUBLISHED}),
        versions + "v1.0.0.mod": files["go.mod"],
        versions + "v1.0.0.zip": zipped({f"{module}@v1.0.0/{path}": text for path, text in files.items()}),
    }


def maven_artifact(name, packaging="jar"):
    stem = f"{MAVEN}com/example/{name}/1.0/{name}-1.0"
    identity = f"<groupId>com.example</groupId><artifactId>{name}</artifactId><version>1.0</version>"
    pom = f"<project><modelVersion>4.0.0</modelVersion>{identity}<packaging>{packaging}</packaging></project>"
    return {stem + ".pom": pom, stem + ".pom.sha1": hashlib.sha1(pom.encode()).hexdigest(), stem + ".jar": zipped({})}


def route():
    """For an origins.Server."""
    files = maven_artifact("parent", "pom")
    for name in NAMES:
        for make in npm_package, python_package, crate, go_module, maven_artifact:
            files |= make(name)

    def answer(handler):
        body = files.get(f"http://{handler.headers['host']}{handler.path}")
        if body is None:
            return handler.reply("", 404)
        return handler.reply(body, content_type="text/html" if handler.path.endswith("/") else "application/json")

    return answer
