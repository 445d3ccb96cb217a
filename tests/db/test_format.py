import pytest

from omstore import ConfigError, UnsupportedError
from omstore.plugin import Commit, Kind, Partition


def set_format(driver, version):
    write = Commit({}, {(Kind.SETTINGS, "format"): str(version)}, "0" * 16)
    driver.commit(Partition("default", "settings"), write)


def test_opening_a_store_of_format_1_marks_it_as_format_3(open_memory, driver):
    set_format(driver, 1)
    open_memory(driver)
    assert driver.rows(Kind.SETTINGS) == [(Kind.SETTINGS, "format", "3")]


def test_a_store_of_format_1_opens_for_credentials_that_may_only_read(open_memory, driver):
    def deny(*_):
        raise ConfigError("Permission denied.")

    open_memory(driver).kv.set("key", "value")
    set_format(driver, 1)
    driver.before_writing(Kind.SETTINGS, deny)
    assert open_memory(driver).kv.get("key") == "value"


def test_a_newer_format_is_refused(open_memory, driver):
    set_format(driver, 4)
    with pytest.raises(UnsupportedError, match="format 4"):
        open_memory(driver)
