from tests.support.commands import sparktree  # noqa: F401
