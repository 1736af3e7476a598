import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def small_models(tmp_path_factory):
    """The user's own settings choose the small real models, here and in every process started."""
    folder = tmp_path_factory.mktemp("user")
    caches = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    if os.uname().sysname == "Darwin":
        caches = os.path.expanduser("~/Library/Caches")
    os.environ.setdefault("CLEANSE_HOME", f"{caches}/cleanse")
    os.environ |= {
        "HOME": str(folder),
        "XDG_CONFIG_HOME": str(folder / "Library/Application Support"),
    }
    settings = folder / "Library/Application Support/cleanse/models.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text(
        "model = 'smollm2-135m:F16'\nnli = 'nli-deberta-v3-small'\nreader = 'none'\n"
        "[long]\nfast = true\n[engine]\nthreads = 1"
    )
