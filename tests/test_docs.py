"""The manual's examples run, its links lead somewhere, and the code that it names exists."""

import pkgutil
import re
import shutil
import subprocess
import tomllib

import pytest

from tests.support.server import ROOT, new_install

KEY = "the-key-that-the-examples-use"
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
TOP_PACKAGES = ("config", "cron_app", "channels_app", "sessions_app")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links():
    broken = []
    for page in PAGES:
        prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
            linked = page.parent / target if target else page
            if not linked.exists() or (anchor and anchor not in anchors(linked)):
                broken.append(f"{page.name}: {target}#{anchor}")

    assert broken == []


def layers_in_the_manual(package):
    """The layer number of each entry in the package's table."""
    section = (
        (ROOT / "docs/architecture.md").read_text("utf-8").split(f"\n### {package}\n")[1].split("\n#")[0]
    )
    return {
        name: int(number)
        for number, entries in re.findall(r"^\| (\d+) \| (.*?) \|", section, re.MULTILINE)
        for name in re.findall(r"`(\w+)(?:/|\.py)`", entries)
    }


@pytest.mark.parametrize("package", TOP_PACKAGES)
def test_the_architecture_page_shows_every_package_and_module(package):
    in_the_tree = {module.name for module in pkgutil.iter_modules([str(ROOT / package)])}

    assert set(layers_in_the_manual(package)) == in_the_tree - {"migrations"}


@pytest.mark.parametrize("package", TOP_PACKAGES)
def test_the_architecture_page_has_the_layers_of_the_import_contract(package):
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"][
        "contracts"
    ]
    [layers] = [contract["layers"] for contract in contracts if contract.get("containers") == [package]]

    assert layers_in_the_manual(package) == {
        name: number for number, layer in enumerate(reversed(layers), 1) for name in layer.split(" | ")
    }


def test_every_source_path_in_the_manual_exists():
    folders = "|".join((*TOP_PACKAGES, "benchmarks", "examples", "scripts", "templates", "tests", r"\.ci"))
    named = {
        (page.name, path.rstrip("."))
        for page in PAGES
        for path in re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./-]*", page.read_text("utf-8"))
    }

    assert len(named) > 50
    assert sorted((page, path) for page, path in named if not (ROOT / path).exists()) == []


def test_every_function_on_the_way_of_a_message_is_where_the_manual_says():
    page = (ROOT / "docs/messages.md").read_text("utf-8")
    rows = re.findall(r"^\| `([\w.]+)` \| `([\w/]+)\.py` \|", page, re.MULTILINE)

    assert len(rows) == len(re.findall(r"^\| `", page, re.MULTILINE)) > 0
    for function, path in rows:
        module = path.replace("/", ".")
        assert pkgutil.resolve_name(f"{module}:{function}").__module__ == module, function


def test_the_configuration_page_has_every_variable_of_the_settings():
    read = re.findall(r'\benv\.[\w.]+\(\s*"(\w+)"', (ROOT / "config/settings.py").read_text("utf-8"))
    page = (ROOT / "docs/configuration.md").read_text("utf-8")

    assert len(read) > 40
    assert [name for name in read if f"`{name}`" not in page] == []


@pytest.fixture
def server(tmp_path):
    with new_install(tmp_path) as server:
        yield server


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_every_curl_example_succeeds(server):
    agents = [{"slug": "main", "backend": "echo"}, {"slug": "laptop", "backend": "external"}]
    server.apply({"tenant": {"slug": "acme"}, "api_keys": [{"name": "docs", "key": KEY}], "agents": agents})
    operator_key = server.manage("operator_key", "docs").stdout.strip()
    server.start()
    variables = {
        "PATH": server.environment["PATH"],
        "URL": server.url,
        "KEY": KEY,
        "OPERATOR_KEY": operator_key,
    }
    strict = 'set -eu; curl() { command curl --fail --silent --show-error "$@"; }\n'
    examples = [
        block
        for page in PAGES
        for block in blocks(page, "sh")
        if block.startswith("curl") and "$URL" in block
    ]

    for example in examples:
        result = subprocess.run(["sh", "-c", strict + example], env=variables, capture_output=True, text=True)
        assert result.returncode == 0, (example, result.stdout, result.stderr)
    assert len(examples) >= 10
