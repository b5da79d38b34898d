"""Which commits a later `bench mine` adds. Every commit that is tried here passes."""

import asyncio

from orchestrator.mining.benchmark_file import MinedFile
from orchestrator.mining.candidates import choose_candidates
from orchestrator.mining.commits import read_commits
from orchestrator.mining.environments import Environments
from orchestrator.mining.prompts import Wording
from orchestrator.mining.reasons import Reason
from orchestrator.mining.search import Search
from tests.mining.histories import Repository


class PassingVerifier:
    async def verify(self, benchmark):
        return None


def test_work_that_was_mined_on_its_branch_is_not_mined_again_as_a_merge(tmp_path):
    repo = Repository(tmp_path, {"a.py": ""})
    repo.git("checkout", "-qb", "feature")
    part = repo.feature("one")
    candidate, environment = repo.choices()[part], Environments(repo.project, {}).today()
    file = MinedFile.new(tmp_path / "bench.yaml", repo.project, environment)
    file = file.with_tasks([file.entry(candidate, environment, Wording("Add one"))])
    merge, later = repo.merge("feature", "Merge branch 'feature'"), repo.feature("two")

    project = repo.project
    search = Search(project, file, Environments(project, {}), PassingVerifier(), lambda *_: None)
    asyncio.run(search.run(choose_candidates(read_commits(project, None), project.paths), 5, 2))
    assert [each.change.candidate.id for each in search.findings.new] == [later]
    reasons = {each.commit: each.reason for each in search.findings.rejected}
    assert (reasons[merge], search.findings.kept) == (Reason.MINED_ON_BRANCH, 2)
