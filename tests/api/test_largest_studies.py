"""The largest studies that can be queued cost the server no more than small ones."""

import re
import tracemalloc

from tests.api.support import ok, rows_of, serving

LONGEST = {
    "algorithms": ["SAC"],
    "lofi_percent": [40],
    "seeds": [1],
    "total_steps": 10**9,
    "task": {"episode_steps": 1},
    "variants": {"mixed": {"schedule": "interleave"}, "moved": {"schedule": "blend", "n_envs": 2}},
}


def test_no_page_or_figure_of_a_billion_episodes_needs_much_memory(sqlite_store):
    with serving(sqlite_store.settings) as client:
        ok(client.post("/api/studies", json=LONGEST), 201)
        tabs = set(re.findall(r'href="(/studies/1/\w+)"', client.get("/studies/1").text))
        assert "/studies/1/transfer" in tabs
        tracemalloc.start()
        try:
            pages = [client.get(path) for path in (*tabs, "/runs/1", "/runs/2", "/runs/3")]
            sources = {
                url for page in pages for url in re.findall(r'"(/api/\S+/figures/\w+)', page.text)
            }
            figures = [client.get(url) for url in sources]
            shares = rows_of(client.get("/api/studies/1/figures/lofi_share.csv"))
            _, peak_bytes = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert "/api/runs/2/figures/lofi_share" in sources
    assert {response.status_code for response in pages + figures} == {200}
    assert peak_bytes < 2**26
    assert shares == []  # nothing has flown
