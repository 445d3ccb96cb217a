"""`python3 run.py test` runs the sessions that are tagged quick, and `matrix` those of that tag."""

import itertools
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

import nox

ROOT = Path(__file__).parent
sys.path.insert(0, str(ROOT))

from tests.support.servers import docker_runs, rows  # noqa: E402
from tests.support.servers.programs import MissingProgram, from_conda, may_install  # noqa: E402

nox.options.default_venv_backend = "uv"
nox.options.reuse_existing_virtualenvs = True
# Without this, uv would choose among the interpreters on the PATH.
os.environ.setdefault("UV_PYTHON", sys.executable)

THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PYTHONS = ("3.11", "3.12", "3.13")
QUICK_SOURCES = ("packages/core/src", "conformance/src")
SQLITE_TESTS = "tests/sqlite"
ONLY_QUICK = ("-m", "not (slow or on_request or all_packages or dist)")
# The conformance session runs those of SQLite.
CORE_TESTS = ("tests", f"--ignore={SQLITE_TESTS}", *ONLY_QUICK)
KIT_TESTS, COST_TESTS = "conformance/tests", "tests/cost"
# The reference session takes these off the core session, so that two cores end at about one time.
REFERENCE_TESTS = (COST_TESTS, "tests/context", "tests/notes")
RELEASES = {1: "3c3eb21", 2: "377416c"}
"""The commit of each earlier format."""
FIRST_SAMPLE = "45ba5e3"
"""The first release had no sample to write. The one in this commit runs on it."""
ROWS = [nox.param(name, id=name) for name in rows()]
MEMBERS = [
    *sorted(
        f"{kind}/{it.parent.name}"
        for kind in ("packages", "stores")
        for it in ROOT.glob(f"{kind}/*/pyproject.toml")
    ),
    "conformance",
]
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/tests"))


def install(session: nox.Session, *members: str, groups: Sequence[str] = ()) -> None:
    """These members, these groups and the test tools at their locked versions, and nothing else."""
    names = [
        tomllib.loads((ROOT / member / "pyproject.toml").read_text())["project"]["name"]
        for member in (".", *members)
    ]
    session.run_install(
        *("uv", "sync", "--quiet", "--frozen", "--no-default-groups", "--group=test"),
        *(f"--package={name}" for name in names),
        *(f"--group={group}" for group in groups),
        env={"UV_PROJECT_ENVIRONMENT": session.virtualenv.location},
        external=True,
    )


def install_store(session: nox.Session, row: str) -> str:
    """Installs the row's plugin, and returns the folder of its tests. SQLite is part of core."""
    plugin = rows()[row].plugin
    install(session, "packages/core" if plugin == "sqlite" else f"stores/{plugin}")
    return SQLITE_TESTS if plugin == "sqlite" else f"stores/{plugin}"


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


@nox.session(tags=["quick"])
def lint(session: nox.Session) -> None:
    """ruff on everything, the direction of imports, and mypy on core, SQLite and the kit."""
    install(session, "packages/core", groups=["lint", "models"])
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-cache", silent=True)
    session.run("mypy", *QUICK_SOURCES)


@nox.session(tags=["quick"])
def core(session: nox.Session) -> None:
    """Core, and the examples in the manual."""
    install(session, "packages/core", groups=["models"])
    pytest(session, *CORE_TESTS, *(f"--ignore={folder}" for folder in REFERENCE_TESTS))


@nox.session(tags=["quick"])
def reference(session: nox.Session) -> None:
    """The kit on the in-memory reference, the rows that each call costs, prompts and notes."""
    install(session, "packages/core", groups=["models"])
    pytest(session, KIT_TESTS, *REFERENCE_TESTS, *ONLY_QUICK)


@nox.session(tags=["matrix"])
def slow(session: nox.Session) -> None:
    """The tests of core that take long: the layers, real conversations, faults and installing."""
    install(session, "packages/core", groups=["models"])
    pytest(session, "tests", f"--ignore={SQLITE_TESTS}", "-m", "slow and not on_request")


@nox.session(tags=["matrix"])
def release(session: nox.Session) -> None:
    """What needs every package: mypy on the plugins, the manual, and the listed surface."""
    install_everything(session)
    sources = (path.relative_to(ROOT).as_posix() for path in sorted(ROOT.glob("*/*/src")))
    plugins = [source for source in sources if source not in QUICK_SOURCES]
    session.run("mypy", f"--cache-dir={session.cache_dir}/mypy", *plugins)
    session.run("python", "docs/references.py", "--check")
    session.run("mkdocs", "build", f"--site-dir={session.create_tmp()}/site")
    pytest(session, "tests/release", "-m", "all_packages")


@nox.session(tags=["matrix"])
def dist(session: nox.Session) -> None:
    """Builds every package into dist/, checks the files, and installs from them."""
    install(session, "stores/mysql")
    session.install("twine")
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    for member in MEMBERS:
        session.run("uv", "build", "--quiet", "--out-dir=dist", member, external=True)
    session.run("twine", "check", "--strict", "dist/omstore*", silent=True)
    pytest(session, "tests/release/test_distributions.py")


@nox.session(tags=["matrix"], venv_backend="none")
def workflow(session: nox.Session) -> None:
    """actionlint on the GitHub workflow."""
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
@nox.parametrize(
    "version",
    [
        nox.param(it, id=it, tags=["matrix" if it in (PYTHONS[0], PYTHONS[-1]) else "github"])
        for it in PYTHONS
        if it != THIS_PYTHON
    ],
)
def python(session: nox.Session, version: str) -> None:
    """The tests of core and the kit, on another version of Python."""
    try:
        session.env["UV_PYTHON"] = interpreter(version)
    except MissingProgram as missing:
        session.skip(str(missing))
    install(session, "packages/core", groups=["models"])
    # Counts of rows are the same on every version.
    pytest(session, KIT_TESTS, *CORE_TESTS, f"--ignore={COST_TESTS}")


@nox.session
@nox.parametrize(
    "row",
    [nox.param(name, id=name, tags=["quick" if name == "sqlite" else "matrix"]) for name in rows()],
)
def conformance(session: nox.Session, row: str) -> None:
    """One backend, with no plugin installed but its own."""
    folder = install_store(session, row)
    if rows()[row].container and docker_runs():
        session.install("testcontainers>=4.15,<5")
    first = next(name for name, each in rows().items() if each.plugin == rows()[row].plugin)
    pytest(session, folder, f"--server={row}", *["--with-serverless"] * (row == first))


@nox.session(tags=["matrix"])
@nox.parametrize("name", [nox.param(name, id=name) for name in PACKAGES])
def package(session: nox.Session, name: str) -> None:
    """An adapter or a server."""
    install(session, folder := f"packages/{name}")
    pytest(session, folder)


@nox.session(tags=["matrix"])
def examples(session: nox.Session) -> None:
    """The examples that need no adapter."""
    install(session, "stores/postgres", groups=["models"])
    session.install("-r", "examples/requirements.txt")
    pytest(session, "examples/tests")


@nox.session(default=False)
@nox.parametrize("row", ROWS)
def long(session: nox.Session, row: str) -> None:
    """The long mode of the conformance kit."""
    folder = install_store(session, row)
    pytest(session, folder, f"--server={row}", "--timeout=0", OMSTORE_CONFORMANCE_LONG="1")


@nox.session(default=False)
@nox.parametrize("member", [nox.param(member, id=Path(member).name) for member in MEMBERS])
def lowest(session: nox.Session, member: str) -> None:
    """A package's tests, with the lowest versions of the dependencies that it declares."""
    is_core = member == "packages/core"
    install(session, member, groups=["models"] if is_core else [])
    project = tomllib.loads((ROOT / member / "pyproject.toml").read_text())["project"]
    declared = [
        *project["dependencies"],
        *itertools.chain(*project.get("optional-dependencies", {}).values()),
    ]
    if others := [each for each in declared if not each.startswith("omstore")]:
        session.install(*(each.replace(">=", "==") for each in others))
    pytest(session, *((KIT_TESTS, *CORE_TESTS) if is_core else [member]))


@nox.session(default=False)
def thorough(session: nox.Session) -> None:
    """Installing from a git URL, and the score of hybrid recall."""
    install(session, "packages/core", groups=["models"])
    pytest(session, "tests", "-m", "on_request")


@nox.session(default=False)
def mutation(session: nox.Session) -> None:
    """mutmut on transactions, leases, deletion and erasure. Arguments name mutants to run again."""
    install(session, "packages/core", groups=["models"])
    session.install("mutmut>=3.10")
    # mutmut wants the package in ./src. It keeps its results here from one run to the next.
    copy = session.cache_dir / "mutation"
    shutil.copytree(ROOT / "packages/core/src", copy / "src", dirs_exist_ok=True)
    for folder in ("tests", "conformance/tests"):
        shutil.copytree(ROOT / folder, copy / folder, dirs_exist_ok=True)
    for file in ("conftest.py", "pyproject.toml", "tests/mutation/setup.cfg"):
        shutil.copy(ROOT / file, copy)
    session.chdir(copy)
    session.run("mutmut", "run", *session.posargs)
    session.run("mutmut", "results")


@nox.session(default=False)
def chain(session: nox.Session) -> None:
    """A chain of copies through every record store."""
    install_everything(session)
    session.run("python", "-m", "tests.transfer.copy_chain")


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
def checkpoints(session: nox.Session) -> None:
    """LangGraph's suite for checkpointers on three servers, and the cost of a step."""
    install_everything(session)
    for row in ("postgres", "mongodb", "redis"):
        tests = "packages/langgraph/tests/test_langgraph_saver.py"
        pytest(session, tests, "-k", row, f"--server={row}", OMSTORE_TEST_SAVER_ON=row)
    session.install("-r", "benchmarks/speed/requirements.txt")
    session.run("python", "-m", "benchmarks.checkpoints")


@nox.session(default=False)
def inspector(session: nox.Session) -> None:
    """The web package from its wheel, with a TypeScript client, and its pages on a large store."""
    install(session, "packages/web")
    pytest(session, "packages/web/tests/check_installed.py")
    session.run("python", "-m", "benchmarks.inspector")


@nox.session(default=False)
def fixtures(session: nox.Session) -> None:
    """Writes the fixtures of a new format, or of a new store."""
    install_everything(session)
    session.run("python", "-m", "tests.formats", *session.posargs)


@nox.session(default=False)
def fuzz(session: nox.Session) -> None:
    """The importers under atheris. Arguments go to libFuzzer."""
    install(session, "packages/core")
    session.install("atheris")
    arguments = session.posargs or ["-max_total_time=300"]
    session.run(
        "python",
        "-m",
        "tests.transfer.fuzz_importers",
        f"-artifact_prefix={session.create_tmp()}/",
        *arguments,
    )


@nox.session(default=False)
def llama(session: nox.Session) -> None:
    """The OpenAI path against a real llama.cpp server."""
    install(session, "packages/core", groups=["models"])
    session.install("gguf", "huggingface-hub", "numpy")
    pytest(session, "-s", "tests/llama/check_llama.py", "tests/llama/check_prompt_cache.py")


@nox.session(default=False)
def fleet(session: nox.Session) -> None:
    """Workers on PostgreSQL with 100,000 resources."""
    install(session, "stores/postgres")
    session.run("python", "-m", "benchmarks.fleet")


@nox.session(default=False)
def upgrade(session: nox.Session) -> None:
    """This code beside the earlier releases, which are built from git's history."""
    install_everything(session)
    releases = session.cache_dir.resolve() / "releases"
    for version, commit in RELEASES.items():
        if not (old := releases / f"format-{version}").exists():
            unpack(session, old, commit)
            if version == 1:
                unpack(session, old, FIRST_SAMPLE, "tests/formats/sample.py")
        session.run(
            *("uv", "sync", "--quiet", "--frozen", f"--project={old}", "--no-default-groups"),
            *("--package=omstore-workspace", "--group=test"),
            *(f"--package=omstore-{store.name}" for store in old.glob("stores/*/")),
            env={"UV_PROJECT_ENVIRONMENT": str(old / ".venv")},
            external=True,
        )
    tests = "tests/formats/check_old_release.py"
    pytest(session, "-s", "--timeout=0", tests, OMSTORE_TEST_RELEASES=str(releases))


def unpack(session: nox.Session, folder: Path, commit: str, *paths: str) -> None:
    archive = Path(session.create_tmp(), "release.zip")
    session.run("git", "archive", f"--output={archive}", commit, *paths, external=True)
    shutil.unpack_archive(archive, folder)


@nox.session(default=False)
def clients(session: nox.Session) -> None:
    """The proxy with the llm command, Vercel's AI SDK and a real llama.cpp server."""
    install(session, "packages/proxy")
    session.install("gguf", "huggingface-hub", "numpy")
    pytest(session, "-s", "packages/proxy/tests/check_clients.py")


@nox.session(default=False)
def hooks(session: nox.Session) -> None:
    """The time of a coding agent's hooks. The argument is the folder of data."""
    install(session, "packages/coding-agents", groups=["models"])
    session.run("python", "-m", "benchmarks.coding_agents", *session.posargs)
