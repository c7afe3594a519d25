"""The check that `.ci/run` makes of the dependencies' licences."""

import pytest

from scripts.licences import problems


@pytest.mark.parametrize(
    ("metadata", "file", "expected"),
    [
        ("License-Expression: MIT AND (Apache-2.0 OR 0BSD)", "tent.py", ""),
        ("License-Expression: MIT AND GPL-3.0-only", "tent.py", "has the licence 'GPL-3.0-only'"),
        ("License: LGPL-3.0-only", "tent.py", "has the licence 'LGPL-3.0-only'"),
        ("Classifier: License :: Freeware", "tent.py", "has the licence 'Freeware'"),
        ("Summary: A tent", "tent.py", "has the licence 'none'"),
        ("License: MIT", "tent.libs/libx265-4883ecb5.so.217", "bundles x265"),
    ],
)
def test_what_is_not_reviewed_is_named(tmp_path, monkeypatch, metadata, file, expected):
    (folder := tmp_path / "tent-1.dist-info").mkdir()
    (folder / "METADATA").write_text(f"Name: tent\nVersion: 1\n{metadata}\n")
    (folder / "RECORD").write_text(f"{file},,\n")
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    monkeypatch.syspath_prepend(tmp_path)

    assert list(problems("tent==1")) == ([f"tent {expected}, which is not reviewed."] if expected else [])
