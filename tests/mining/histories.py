"""Small git histories to mine."""

from orchestrator.mining.candidates import choose_candidates
from orchestrator.mining.commits import read_commits
from orchestrator.mining.project import open_project
from tests.support import git, write_files

START = {"base.py": "", "tests/test_base.py": "def test_base(): pass\n"}


class Repository:
    def __init__(self, folder, files):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        git(folder, "init", "-q", "-b", "main")
        self.first = self.commit("Start", files)

    def git(self, *args):
        return git(self.folder, *args)

    def commit(self, message, files):
        write_files(self.folder, files)
        self.git("add", "--", *files)
        self.git("commit", "-q", "--allow-empty-message", "-m", message)
        return self.git("rev-parse", "HEAD")

    def feature(self, name, message=None, more=None):
        """Commit a module with one function, and its test."""
        files = {
            f"{name}.py": f"def {name}():\n    return {len(name)} * 1000\n",
            f"tests/test_{name}.py": f"def test_{name}():\n    from {name} import {name}\n"
            f"    assert {name}() == {len(name)}000\n",
        }
        return self.commit(f"Add {name}" if message is None else message, files | (more or {}))

    def merge(self, branch, message):
        self.git("checkout", "-q", "main")
        self.git("merge", "-q", "--no-ff", "-m", message, branch)
        return self.git("rev-parse", "HEAD")

    @property
    def project(self):
        return open_project(str(self.folder))

    def choices(self, project=None):
        """Return each commit's candidate, or the reason why it is none."""
        project = project or self.project
        commits = read_commits(project, None)
        chosen = zip(commits, choose_candidates(commits, project.paths), strict=True)
        return {commit.id: getattr(each, "reason", each) for commit, each in chosen}
