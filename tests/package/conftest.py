import pytest
from installed import BUILD, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Installed in one place, and moved to another."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def flags(prefix):
    """For a plain compiler."""
    folder = str(next(prefix.rglob("krait.pc")).parent)
    return run("pkg-config", "--cflags", "--libs", "krait", PKG_CONFIG_PATH=folder).split()
