import re

from playwright.sync_api import expect
from plotly.offline import get_plotlyjs

from mifi_backend.pages import plotly_js
from tests.support.browser import visit
from tests.support.servers import http_client


def test_pages_forbid_other_hosts_and_assets_are_kept(site):
    with http_client(site.url) as client:
        page = client.get("/")
        assert "default-src 'self';" in page.headers["Content-Security-Policy"]
        folder = re.search(r"/static/\w+", page.text)[0]
        plotly = client.get(f"{folder}/plotly.min.js")
        assert "immutable" in plotly.headers["Cache-Control"]
        assert plotly.num_bytes_downloaded < len(plotly.content) / 2
        whole = get_plotlyjs()
        assert len(plotly.text) < len(whole) / 3, "plotly.js has a new version: see plotly_js.py"
        assert re.findall("Copyright.*", plotly.text)[:2] == re.findall("Copyright.*", whole)[:2]
        assert client.get(f"{folder}/..%2Ftemplates%2Fbase.html").status_code == 404
        assert client.get("/static/older/css/base.css").status_code == 404


def test_another_version_of_plotly_js_is_served_whole(monkeypatch):
    monkeypatch.setattr(plotly_js, "TESTED_VERSION", "4.3.0")
    assert plotly_js.plotly_js().decode() == get_plotlyjs()


def test_a_type_of_trace_that_was_left_out_is_an_error(study, page):
    def as_bars(route):
        figure = route.fetch().json()
        figure["data"][-1]["type"] = "bar"
        route.fulfill(json=figure)

    with page.route("**/figures/curves?*", as_bars):
        visit(page, f"{study}/curves")
        expect(page.locator("#curves .status")).to_contain_text("has no bar traces")
