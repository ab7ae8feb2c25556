"""Which modules a logged field model carries and imports."""

from dataclasses import make_dataclass

from tests.reduce.external_reduction import Sensors
from verode.tracking.reduction_code import copy_reduction_modules


def make_container(module_name, parts):
    cls = make_dataclass("Container", ["parts"])
    cls.__module__ = module_name
    return cls(parts)


def test_a_nested_reduction_from_a_package_is_named_but_not_copied(tmp_path):
    reduction = make_container("verode.reduce.joint", (Sensors(None, None, None),) * 2)
    assert copy_reduction_modules(reduction, tmp_path / "code") == [Sensors.__module__]
    assert not any(tmp_path.iterdir())


def test_a_script_is_neither_copied_nor_imported(tmp_path, caplog):
    assert copy_reduction_modules(make_container("__main__", ()), tmp_path / "code") == []
    assert not any(tmp_path.iterdir())
    assert "Define the class before loading" in caplog.text
