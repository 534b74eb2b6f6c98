"""The parts of an answer share one reading of a study's results, and no later answer does."""

from sqlalchemy import event

from mifi_backend.features.studies.summary import read_summary
from tests.support.generated import Feed

SPEC = {"algorithms": ["SAC"], "lofi_percent": [0, 50], "seeds": [1, 2], "total_steps": 3000}


def test_a_summary_reads_the_runs_once_and_a_new_snapshot_reads_them_again(store):
    feed, other = (Feed(store, SPEC | {"seeds": seeds}) for seeds in ([1, 2], [3]))
    statements = []
    with store.engine.connect() as connection:
        event.listen(connection, "before_cursor_execute", lambda *call: statements.append(call[2]))
        assert read_summary(connection, feed.study_id).cheapest is None
        assert sum("JOIN paired_transfer" in statement for statement in statements) == 1
        assert len(read_summary(connection, other.study_id).cells[0].run_ids) == 1

        feed.finish()
        connection.rollback()
        summary = read_summary(connection, feed.study_id)
    assert [cell.eval_reward.n for cell in summary.cells] == [2, 2]
    assert summary.cheapest is not None
    assert summary.energy.cells[1].saved.kwh > 0
