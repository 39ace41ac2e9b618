"""Fails unless each linter and formatter sees every tracked file of its language. Each is asked what it has read."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENGINE = ROOT / "sim" / "engine"
TOOLS = Path(sys.executable).parent


def said(*command: str | Path, folder: Path = ROOT) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def paths(names: Iterable[str], folder: Path = ROOT) -> set[Path]:
    return {(folder / name).resolve() for name in names if name}


def tracked(*patterns: str) -> set[Path]:
    names = subprocess.run(["git", "ls-files", "-z", *patterns], cwd=ROOT, capture_output=True, text=True, check=True)
    return {path for path in paths(names.stdout.split("\0")) if path.exists()}


def seen_by_clippy() -> set[Path]:
    """Beside each thing that it has checked, Cargo keeps a list of the sources."""
    command = ("cargo", "clippy", "--locked", "--features", "python", "--all-targets", "--message-format=json")
    messages = [json.loads(line) for line in said(*command, folder=ENGINE).splitlines() if line.startswith("{")]
    ours = (message for message in messages if message.get("manifest_path") == str(ENGINE / "Cargo.toml"))
    made = (Path(name) for message in ours for name in message.get("filenames", []))
    lists = (path.with_name(f"{path.stem.removeprefix('lib')}.d").read_text() for path in made)
    return paths((name for text in lists for name in re.findall(r"^(.*\.rs):$", text, re.M)), ENGINE)


def main() -> None:
    python, rust = tracked("*.py", "*.pyi"), tracked("*.rs")
    formatted = said(TOOLS / "ruff", "format", "--check", "--no-cache", "--verbose", ".")
    rust_formatted = said("cargo", "fmt", "--", "--check", "--verbose", folder=ENGINE)
    wanted_and_seen = {
        "ruff check": (python, paths(said(TOOLS / "ruff", "check", "--show-files", ".").splitlines())),
        "ruff format": (python, paths(re.findall(r"format_path; path=(.*)", formatted))),
        "mypy": (
            python - tracked("tests"),
            paths(re.findall(r"BuildSource\(path='(.*?)'", said(TOOLS / "mypy", "--verbose"))),
        ),
        "rustfmt": (rust, paths(re.findall(r"^Formatting (.*)", rust_formatted, re.M))),
        "clippy": (rust, seen_by_clippy()),
    }
    missed = [
        f"{path.relative_to(ROOT)}: {tool} does not see it"
        for tool, (wanted, seen) in wanted_and_seen.items()
        for path in sorted(wanted - seen)
    ]
    if missed:
        sys.exit("\n".join(missed))
    print(f"The linters see all {len(python)} Python files and {len(rust)} Rust files")


if __name__ == "__main__":
    main()
