import pytest

# For tests of what is read. Those of what is reported are in test_warnings.py.
quietly = pytest.mark.filterwarnings("ignore::automata.errors.InputWarning")


@pytest.fixture
def saved(tmp_path):
    """Put text or bytes in a file whose name tells nothing, and give its path."""

    def save(content, name="file"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """One folder for all the examples of a property test."""
    return tmp_path_factory.mktemp("formats")
