"""The test matrix. `python3 run.py test` runs the default sessions side by side."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nox

ROOT = Path(__file__).parent
sys.path.insert(0, str(ROOT))

from tests.servers import docker_runs, rows  # noqa: E402
from tests.servers.programs import MissingProgram, from_conda, may_install  # noqa: E402

nox.options.default_venv_backend = "uv"
nox.options.reuse_existing_virtualenvs = True

PYTHONS = ["3.11", "3.12", "3.13"]
ROWS = [nox.param(name, id=name) for name in rows()]
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/tests"))


def install(session: nox.Session, *members: str, extras: bool = True) -> None:
    """These members and the test tools at their locked versions, and nothing else."""
    names = [
        tomllib.loads((ROOT / member / "pyproject.toml").read_text())["project"]["name"]
        for member in (".", *members)
    ]
    session.run_install(
        *("uv", "sync", "--quiet", "--frozen", "--no-default-groups", "--group=test"),
        *(f"--package={name}" for name in names),
        *(f"--group={group}" for group in ("models",) if extras),
        env={"UV_PROJECT_ENVIRONMENT": session.virtualenv.location},
        external=True,
    )


def pytest(session: nox.Session, *arguments: str, **environment: str) -> None:
    session.run("pytest", "-q", *arguments, *session.posargs, env=environment)


def program(session: nox.Session, name: str, *packages: str) -> Path:
    try:
        return from_conda(name, *packages)
    except MissingProgram as missing:
        session.skip(str(missing))


def install_everything(session: nox.Session) -> None:
    session.run_install(
        *("uv", "sync", "--quiet", "--locked", "--all-packages", "--all-groups"),
        env={"UV_PROJECT_ENVIRONMENT": session.virtualenv.location},
        external=True,
    )


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on everything, mypy on the source, and the direction of imports."""
    install_everything(session)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-cache", silent=True)
    session.run("mypy", *map(str, sorted([*ROOT.glob("*/*/src"), ROOT / "conformance/src"])))


@nox.session
def release(session: nox.Session) -> None:
    """The manual builds, and the public surface is as pinned."""
    install_everything(session)
    session.run("mkdocs", "build", f"--site-dir={session.create_tmp()}/site")
    pytest(session, "tests/test_release.py")


@nox.session(venv_backend="none")
def workflow(session: nox.Session) -> None:
    session.run(program(session, "actionlint", "actionlint"), "-shellcheck=", external=True)


def interpreter(version: str) -> str:
    """An installed Python of this version, or else conda-forge's where that may be installed."""
    candidates = [
        shutil.which(f"python{version}"),
        *Path.home().glob(f".pyenv/versions/{version}.*/bin/python"),
    ]
    for candidate in filter(None, candidates):
        if not subprocess.run([candidate, "-V"], capture_output=True).returncode:
            return str(candidate)
    if not may_install():
        raise MissingProgram(f"Python {version} is not installed.")
    return str(from_conda("python", f"python={version}", name=f"python{version}"))


@nox.session
@nox.parametrize("version", [nox.param(version, id=version) for version in PYTHONS])
def core(session: nox.Session, version: str) -> None:
    """Core, SQLite, the in-memory reference and the kit itself."""
    try:
        session.env["UV_PYTHON"] = interpreter(version)
    except MissingProgram as missing:
        session.skip(str(missing))
    install(session, "packages/core")
    left_out = "on_request" if version == PYTHONS[0] else "on_request or slow"
    pytest(session, "tests", "conformance/tests", "-m", f"not ({left_out} or all_packages)")


@nox.session
@nox.parametrize("row", ROWS)
def conformance(session: nox.Session, row: str) -> None:
    """One backend, with no plugin installed but its own and SQLite."""
    install(session, folder := f"stores/{rows()[row].plugin}", extras=False)
    if rows()[row].container and docker_runs():
        session.install("testcontainers")
    first = next(name for name, each in rows().items() if each.plugin == rows()[row].plugin)
    pytest(session, folder, f"--server={row}", *["--with-serverless"] * (row == first))


@nox.session
@nox.parametrize("name", [nox.param(name, id=name) for name in PACKAGES])
def package(session: nox.Session, name: str) -> None:
    """An adapter or a server."""
    install(session, folder := f"packages/{name}", extras=False)
    pytest(session, folder)


@nox.session
def examples(session: nox.Session) -> None:
    """The examples that need no adapter."""
    install(session, "packages/core")
    session.install("-r", "examples/requirements.txt")
    pytest(session, "examples/tests")


@nox.session(default=False)
@nox.parametrize("row", ROWS)
def long(session: nox.Session, row: str) -> None:
    """The long mode of the conformance kit."""
    install(session, folder := f"stores/{rows()[row].plugin}", extras=False)
    pytest(session, folder, f"--server={row}", "--timeout=0", OMSTORE_CONFORMANCE_LONG="1")


@nox.session(default=False)
def thorough(session: nox.Session) -> None:
    """The other ways to install, and the score of hybrid recall."""
    install(session, "packages/core")
    pytest(session, "tests", "-m", "on_request")


@nox.session(default=False)
def chain(session: nox.Session) -> None:
    """A chain of copies through every record store."""
    install_everything(session)
    session.run("python", "-m", "tests.copy_chain")


@nox.session(default=False)
def faults(session: nox.Session) -> None:
    """200 faults on each store, with MongoDB in both forms."""
    install_everything(session)
    session.run("python", "-m", "tests.faults", *session.posargs)


@nox.session(default=False)
def soak(session: nox.Session) -> None:
    """10,000 resources in 1,000 tenants."""
    install_everything(session)
    session.run("python", "-m", "tests.faults.soak", *session.posargs)


@nox.session(default=False)
def speed(session: nox.Session) -> None:
    """The benchmark against the raw driver and the peers."""
    install_everything(session)
    session.install("-r", "benchmarks/speed/requirements.txt")
    session.run("python", "-m", "benchmarks.speed", *session.posargs)


@nox.session(default=False)
def fixtures(session: nox.Session) -> None:
    """Writes the fixtures of a new format, or of a new store."""
    install_everything(session)
    session.run("python", "-m", "tests.formats", *session.posargs)


@nox.session(default=False)
def fuzz(session: nox.Session) -> None:
    """The importers under atheris. Arguments go to libFuzzer."""
    install(session, "packages/core", extras=False)
    session.install("atheris")
    arguments = session.posargs or ["-max_total_time=300"]
    session.run(
        "python",
        "-m",
        "tests.fuzz_importers",
        f"-artifact_prefix={session.create_tmp()}/",
        *arguments,
    )


@nox.session(default=False)
def llama(session: nox.Session) -> None:
    """The OpenAI path against a real llama.cpp server."""
    install(session, "packages/core")
    session.install("gguf", "huggingface-hub", "numpy")
    pytest(session, "-s", "tests/llama/check_llama.py")
