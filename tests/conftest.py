import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share compiled code and trained strategies, so one worker takes them all."""
    for item in items:
        if not item.get_closest_marker("live"):
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
